"""Time steps that take several lines, such as one for each sensor, joined into a line each."""

import re
from typing import NamedTuple

_WORD = re.compile(rb"(?<![\w.])[A-Za-z_]\w*(?=.*\d)")  # one that follows all the numbers is a label or a unit
_JUDGED_LINES, _JUDGED_BYTES = 64, 1 << 12
_MOST_LINES = 16
_REGULAR = 0.8

type Tag = tuple[bytes, ...]


class Cycle(NamedTuple):
    """The lines of one time step, each known by its words."""

    tags: tuple[Tag, ...]  # in the file's order
    separator: bytes


def _tag(line: bytes) -> Tag:
    return tuple(_WORD.findall(line))


def find_cycle(start: bytes) -> Cycle | None:
    """If a few kinds of line take turns at the start of a file."""
    judged = [line for line in start[: 2 * _JUDGED_BYTES][-_JUDGED_BYTES:].splitlines()[1:-1] if line.strip()]
    if len(judged) < 8 or not _tag(judged[-1]):
        return None
    tags = list(map(_tag, judged[-_JUDGED_LINES:]))
    for size in range(1, min(_MOST_LINES, len(tags) // 3) + 1):
        if sum(one == other for one, other in zip(tags, tags[size:], strict=False)) >= _REGULAR * (len(tags) - size):
            if size == 1 or len(kinds := set(tags[-size:])) < size or () in kinds:
                return None
            first = next(tag for line in start.splitlines() if (tag := _tag(line)) in kinds)
            at = tags[-size:].index(first)
            step = b"".join(judged[-size:])
            separator = next((mark for mark in (b";", b"\t", b",") if mark in step), b"," if b":" in step else b" ")
            return Cycle(tuple(2 * tags[-size:])[at : at + size], separator)
    return None


def joined_lines(content: bytes, cycle: Cycle, is_last: bool) -> tuple[bytes, bytes]:
    """The whole time steps, and the lines of one that is still open.

    Its parts are sorted, so that the columns do not depend on where a file began.
    """
    lines, step = list[bytes](), dict[Tag, bytes]()

    def close() -> None:
        lines.extend([cycle.separator.join(step[tag] for tag in sorted(step))] * bool(step))
        step.clear()

    for line in map(bytes.strip, content.splitlines()):
        if (tag := _tag(line)) == cycle.tags[0] or tag not in cycle.tags or tag in step:
            close()
        if tag in cycle.tags:
            step[tag] = line.removesuffix(cycle.separator)
        else:
            lines.append(line)
    if is_last:
        close()
    return b"\n".join([*lines, b""]), b"\n".join([*step.values(), b""])
