"""FastText vectors of the words in titles, stored as plain arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hetprof.batching import offsets_of
from hetprof.graph.relation import Relation
from hetprof.storage import State

SHORTEST_NGRAM = 4
LONGEST_NGRAM = 5
MAX_BUCKETS = 50_000
TRAINING_WORDS = 300_000
"""Words read in training, over all epochs. It bounds the time, since only one worker is repeatable."""


class TrainedVectors(NamedTuple):
    """What is kept of a FastText model."""

    known: np.ndarray
    """(words, dimensions), centred and of length one."""
    ngrams: np.ndarray
    centre: np.ndarray


class WordVectors:
    """The vectors of a catalogue's words. Only networks read them, so they are trained when one first does.

    Parameters
    ----------
    titles : Relation
        word -> title, in reading order.
    names : Array
        The spelling of each word.
    dimensions : int
    trained : TrainedVectors, optional
        Those that were stored.
    """

    def __init__(self, titles: Relation, names: pa.Array, dimensions: int, trained: TrainedVectors | None = None):
        self.titles = titles
        self.names = names
        self.dimensions = dimensions
        self._trained = trained

    @property
    def trained(self) -> TrainedVectors:
        if self._trained is None:
            self._trained = _train(self.titles, self.names, self.dimensions)
        return self._trained

    def of(self, words: np.ndarray, unseen: pa.Array | None = None) -> np.ndarray:
        """(words, dimensions). The `unseen` words are numbered after the known ones, and get their n-grams' mean."""
        known, ngrams, centre = self.trained
        vectors = known.take(words, axis=0, mode="clip")
        is_new = words >= len(known)
        if unseen is not None and is_new.any():
            spellings = unseen.take(words[is_new] - len(known)).to_pylist()
            vectors[is_new] = _normalise(_from_ngrams(spellings, ngrams) - centre)
        return vectors.astype(np.float32)

    def state(self) -> State:
        return {"dimensions": self.dimensions, "trained": self._trained and self._trained._asdict()}

    @classmethod
    def restore(cls, state: State, titles: Relation, names: pa.Array) -> "WordVectors":
        return cls(titles, names, state["dimensions"], state["trained"] and TrainedVectors(**state["trained"]))


def _train(titles: Relation, names: pa.Array, dimensions: int) -> TrainedVectors:
    from gensim.models import FastText

    order = np.random.default_rng(0).permutation(titles.num_destinations)
    titles = titles.select(order[np.cumsum(titles.degrees[order]) <= TRAINING_WORDS])
    spelling = np.array(names.to_pylist(), dtype=object)
    model = FastText(
        [title.tolist() for title in np.split(spelling[titles.sources], titles.offsets[1:-1]) if len(title)],
        vector_size=dimensions,
        sg=1,
        min_count=1,
        min_n=SHORTEST_NGRAM,
        max_n=LONGEST_NGRAM,
        bucket=min(MAX_BUCKETS, 8 * len(names)),
        epochs=min(10, TRAINING_WORDS // len(titles.sources)),
        workers=1,
    )
    rows = np.array([model.wv.key_to_index.get(word, -1) for word in spelling])
    vectors = model.wv.vectors[rows]
    vectors[rows < 0] = _from_ngrams(spelling[rows < 0].tolist(), model.wv.vectors_ngrams)
    centre = model.wv.vectors.mean(0)
    return TrainedVectors(_normalise(vectors - centre), model.wv.vectors_ngrams.astype(np.float16), centre)


def _from_ngrams(words: list[str], ngrams: np.ndarray) -> np.ndarray:
    from gensim.models.fasttext import ft_ngram_hashes

    buckets = [ft_ngram_hashes(word, SHORTEST_NGRAM, LONGEST_NGRAM, len(ngrams)) for word in words]
    counts = np.array([len(found) for found in buckets], int)
    flat = np.array([bucket for found in buckets for bucket in found], int)
    of_words, used = Relation(offsets_of(counts), flat, len(ngrams)).compacted()
    return of_words.matrix() @ ngrams[used].astype(np.float32) / np.maximum(counts, 1)[:, None]


def _normalise(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float16)
