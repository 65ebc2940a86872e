"""Counting the votes of several classes at once, side by side in a word."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Lanes:
    """Word `k` adds up `votes >> k * width & mask`. Class `c` is in word `c % words`, at bit `places[c]`."""

    type_name: str
    words: int
    mask: int
    places: list[int]
    folded: bool  # one-bit votes first move their odd nibbles up by 12 places, which halves the words


def plan_lanes(classes: int, width: int) -> Lanes:
    folded = width == 1 and classes > 4
    stride = 4 if folded else -(-8 // width)  # a lane holds at least a byte
    groups = [c // stride for c in range(classes)]
    places = [group // 2 * 8 + group % 2 * 16 if folded else group * stride * width for group in groups]
    mask = sum((1 << width) - 1 << place for place in set(places))
    return Lanes("uint32_t" if max(places) + 8 <= 32 else "uint64_t", min(stride, classes), mask, places, folded)
