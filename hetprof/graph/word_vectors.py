"""FastText vectors of the words in titles, stored as plain arrays."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from hetprof.graph.relation import Relation, offsets_of
from hetprof.storage import State

SHORTEST_NGRAM, LONGEST_NGRAM = 4, 5
MAX_BUCKETS = 50_000
TRAINING_WORDS = 300_000
"""Words read in training, over all epochs. It bounds the time, since only one worker is repeatable."""


@dataclass(frozen=True, eq=False)
class WordVectors:
    """Centred vectors of length one. An unseen word gets the mean of its character n-grams' vectors."""

    known: np.ndarray
    ngrams: np.ndarray
    centre: np.ndarray
    unseen: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    """A request's own words, numbered after the known ones."""

    @classmethod
    def train(cls, titles: Relation, names: pa.Array, dimensions: int) -> "WordVectors":
        from gensim.models import FastText

        order = np.random.default_rng(0).permutation(titles.num_targets)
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
        trained = np.array([model.wv.key_to_index.get(word, -1) for word in spelling])
        vectors = model.wv.vectors[trained]
        vectors[trained < 0] = _from_ngrams(spelling[trained < 0].tolist(), model.wv.vectors_ngrams)
        centre = model.wv.vectors.mean(0)
        return cls(_normalise(vectors - centre), model.wv.vectors_ngrams.astype(np.float16), centre)

    @property
    def dimensions(self) -> int:
        return self.known.shape[1]

    def with_unseen(self, names: pa.Array) -> "WordVectors":
        if not len(names):
            return self
        return replace(self, unseen=_normalise(_from_ngrams(names.to_pylist(), self.ngrams) - self.centre))

    def __getitem__(self, words: np.ndarray) -> np.ndarray:
        vectors = self.known.take(words, axis=0, mode="clip")
        if len(self.unseen):
            new = words >= len(self.known)
            vectors[new] = self.unseen[words[new] - len(self.known)]
        return vectors

    def state(self) -> State:
        return {"known": self.known, "ngrams": self.ngrams, "centre": self.centre}


def _from_ngrams(words: list[str], ngrams: np.ndarray) -> np.ndarray:
    from gensim.models.fasttext import ft_ngram_hashes

    buckets = [ft_ngram_hashes(word, SHORTEST_NGRAM, LONGEST_NGRAM, len(ngrams)) for word in words]
    counts = np.array([len(found) for found in buckets], int)
    flat = np.array([bucket for found in buckets for bucket in found], int)
    of_words, used = Relation(offsets_of(counts), flat, len(ngrams)).compacted()
    return of_words.matrix() @ ngrams[used].astype(np.float32) / np.maximum(counts, 1)[:, None]


def _normalise(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float16)
