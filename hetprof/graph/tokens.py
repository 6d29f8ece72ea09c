"""Cells of text as tokens: the words of a title in any language, or the categories of an attribute."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hetprof.batching import offsets_of
from hetprof.graph.names import number
from hetprof.graph.relation import Relation
from hetprof.tables.values import lower_case

MAX_TITLE_WORDS = 64
_TITLES_AT_ONCE = 500_000
"""Splitting takes about a kilobyte per title."""
_HAN = "\u3400-\u9fff\U00020000-\U0002ffff"
_THAI_LAO_MYANMAR_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_KANA = "\u3040-\u30ff"
_UNSPACED = {False: _THAI_LAO_MYANMAR_KHMER, True: _THAI_LAO_MYANMAR_KHMER + _KANA}
_RUNS = {kana: re.compile(f"([{_HAN}]+)|([{own}]+)|([^{_HAN}{own}]+)") for kana, own in _UNSPACED.items()}
"""Chinese is cut by a dictionary, and other scripts without spaces into overlapping threes of letters."""

Tokens = tuple[Relation, pa.Array]
"""The relation token -> cell, and the tokens' sorted names."""


def words(titles: pa.Array, splits_kana: bool = True) -> Tokens:
    """Lower-case words, in their order in each title."""
    starts = range(0, len(titles) + 1, _TITLES_AT_ONCE)
    parts = [_words(titles[start : start + _TITLES_AT_ONCE], _RUNS[splits_kana]) for start in starts]
    numbers, names = number(pa.concat_arrays([own_names for _, own_names in parts]))
    shares = np.split(numbers, np.cumsum([len(own_names) for _, own_names in parts])[:-1])
    renumbered = [own.renumber(share[own.sources], len(names)) for (own, _), share in zip(parts, shares, strict=True)]
    return Relation.stack(renumbered), names


def _words(titles: pa.Array, runs: re.Pattern[str]) -> Tokens:
    # Only the distinct chunks between spaces go through Python, so that it sees little text.
    chunks, distinct_chunks = _split(titles, pc.ascii_split_whitespace)
    of_chunks, names = _split(distinct_chunks, lambda chunks: _split_chunks(chunks, runs))
    expanded = of_chunks.select(chunks.sources)
    of_titles = replace(expanded, offsets=expanded.offsets[chunks.offsets])
    return of_titles.select(np.arange(len(titles)), first=MAX_TITLE_WORDS), names


def categories(cells: pa.Array) -> Tokens:
    """Each cell's distinct values, which "|" separates."""
    relation, names = _split(cells, lambda text: pc.split_pattern(text, "|"), trim=True)
    return replace(relation.summed(), weights=None), names


def _split(cells: pa.Array, splitter: Callable[[pa.Array], pa.Array], trim: bool = False) -> Tokens:
    lists = splitter(cells)
    pieces = pc.utf8_trim_whitespace(lists.flatten()) if trim else lists.flatten()
    numbers, names = number(pieces)
    if len(names) and names[0].as_py() == "":
        numbers = numbers - 1
        names = names[1:]
    offsets = offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())
    return Relation(offsets, numbers, len(names)).renumber(numbers, len(names)), names


class _LettersAndDigits(dict[int, int]):
    """A table for `str.translate` that turns all but letters, digits and their marks into spaces."""

    def __missing__(self, character: int) -> int:
        self[character] = character if unicodedata.category(chr(character))[0] in "LNM" else ord(" ")
        return self[character]


def _split_chunks(chunks: pa.Array, runs: re.Pattern[str]) -> pa.Array:
    """By Python's Unicode tables alone. Arrow's normalisation differs between its releases."""
    kept = _LettersAndDigits()
    words_of_chunks = []
    for chunk in chunks.to_pylist():
        pieces = lower_case(unicodedata.normalize("NFKC", chunk)).translate(kept).split()
        words_of_chunks.append([word for piece in pieces for word in _segment_piece(piece, runs)])
    return pa.array(words_of_chunks, pa.large_list(pa.large_string()))


def _segment_piece(piece: str, runs: re.Pattern[str]) -> list[str]:
    if piece.isascii():
        return [piece]
    found = []
    for han, unspaced, other in runs.findall(piece):
        if han:
            import rjieba  # loads a dictionary, and would shred any other script

            found += rjieba.cut(han)
        elif unspaced:
            found += [unspaced[start : start + 3] for start in range(max(len(unspaced) - 2, 1))]
        else:
            found.append(other)
    return found
