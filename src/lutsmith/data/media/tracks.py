"""Which words a long recording holds, from a label track beside it."""

import csv
import math
from collections.abc import Sequence
from typing import NamedTuple

import chardet

from lutsmith.columns.cells import parse_number, tidy
from lutsmith.data.sources import File
from lutsmith.data.tabular.roles import name_words
from lutsmith.errors import LutsmithError

SUFFIXES = (".txt", ".tsv", ".csv")

_NAMES = ({"start", "begin", "onset"}, {"end", "stop", "offset"}, {"label", "word", "class", "prediction"})


class Mark(NamedTuple):
    """In seconds."""

    start: float
    end: float
    label: str


def marks_for(sound: File, files: Sequence[File]) -> list[Mark] | None:
    """From the file that has the sound's name and one of `SUFFIXES`, if there is one."""
    stem = sound.path.with_suffix("")
    tracks = [file for file in files if file.suffix in SUFFIXES and file.path.with_suffix("") == stem]
    if len(tracks) > 1:
        raise LutsmithError(f"both {tracks[0].name} and {tracks[1].name} could label {sound.name}; move one away")
    return _marks(tracks[0]) if tracks else None


def _marks(track: File) -> list[Mark]:
    """Each line is a start, an end and a label, as Audacity exports them, unless a header gives another order."""
    content = track.read()
    encoding = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or "utf-8"
    lines = content.decode(encoding, "replace").replace("\0", "").splitlines()
    last = next((line for line in reversed(lines) if _has_digit(line)), "")
    separator = next((mark for mark in "\t;," if mark in last), " ")
    marks: list[Mark] = []
    places = [0, 1, 2]
    for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
        cells = [tidy(cell) for cell in cells]
        if not any(cells) or cells[0] == "\\":  # after which Audacity gives a label's frequencies
            continue
        if not marks and not _has_digit("".join(cells)):
            places = _named_places(cells) or places
            continue
        first, second, label = (cells[at] if at < len(cells) else "" for at in places)
        start, end = _seconds(first), _seconds(second)
        if start is None or end is None or not (label and 0 <= start <= end < math.inf):
            raise LutsmithError(
                f"line {number} of {track.name} is not a start and an end in seconds, and then a label; mend it"
            )
        marks.append(Mark(start, end, label))
    return marks


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _seconds(cell: str) -> float | None:
    return parse_number(cell.replace(",", "."), ".")


def _named_places(header: list[str]) -> list[int]:
    """Of two columns with one of the names, the later counts: `predict --timeline` has samples, and then seconds."""
    words = [set(name_words(cell)) for cell in header]
    places = [max((at for at, own in enumerate(words) if own & names), default=-1) for names in _NAMES]
    return places if min(places) >= 0 else []
