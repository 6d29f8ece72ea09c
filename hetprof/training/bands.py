"""The natural order of classes such as "18-24", "$150,000 or more" or "low"."""

import re
from collections.abc import Sequence
from itertools import pairwise

_NUMBER = r"(?<![\d.,k+])-?\d[\d,]*(?:\.\d+)?"
_BELOW = re.compile(r"under|below|less|fewer|younger|up to|<|≤|-inf")
_ABOVE = re.compile(r"over|above|more|older|plus|and up|>|≥|\+|inf")
_BETWEEN = re.compile(r"\d\s*[km]?\s*(-|–|—|to|\.\.|,\s)\s*\D?-?\d")
_SCALES = [
    ["none", "very low", "low", "lower", "medium", "mid", "middle", "moderate", "upper", "high", "very high"],
    ["xs", "s", "small", "m", "medium", "l", "large", "xl", "xxl"],
    ["never", "rarely", "sometimes", "often", "always"],
    ["bronze", "silver", "gold", "platinum"],
]


def are_ranges(names: Sequence[str]) -> bool:
    """Whether the names are plainly bands of one quantity: some range among them, and no two that overlap."""
    extents = [_extent(name) for name in names]
    known = sorted(extent for extent in extents if extent)
    if len(known) < max(len(names), 3) or all(low == high for low, high in known):
        return False
    return all(earlier != later and earlier[1] <= later[0] for earlier, later in pairwise(known))


def natural_order(names: Sequence[str]) -> list[str] | None:
    """The names from lowest to highest, or None if they do not say."""
    if all(map(_extent, names)):
        return sorted(names, key=lambda name: (_extent(name), name))
    for scale in _SCALES:
        if all(name.casefold() in scale for name in names):
            return sorted(names, key=lambda name: scale.index(name.casefold()))
    return None


def in_reading_order(names: Sequence[str]) -> list[str]:
    """Bands from low to high, and other names by the alphabet."""
    return natural_order(names) or sorted(names)


def _extent(name: str) -> tuple[float, float] | None:
    """The lowest and highest value that the name stands for."""
    text = name.casefold()
    factor = 1e3 if re.search(r"\dk\b", text) else 1e6 if re.search(r"\dm\b", text) else 1
    numbers = [
        float(number.replace(",", "")) * factor
        for number in re.findall(_NUMBER, re.sub(r",\s|(?<=\d)\s*-\s+", " ", text))
    ]
    if len(numbers) == 2 and _BETWEEN.search(text):
        return numbers[0], numbers[1]
    if len(numbers) != 1:
        return None
    if _BELOW.search(text):
        return float("-inf"), numbers[0]
    return numbers[0], float("inf") if _ABOVE.search(text) else numbers[0]
