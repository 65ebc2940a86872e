"""Which words a long recording holds, from a label track beside it."""

import csv
from collections.abc import Sequence
from typing import NamedTuple

import chardet

from lutsmith.columns.cells import parse_number, tidy
from lutsmith.data.sources import File
from lutsmith.errors import LutsmithError

SUFFIXES = (".txt", ".tsv", ".csv")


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
    """Each line is a start, an end and a label, as Audacity exports them."""
    content = track.read()
    encoding = chardet.detect(content, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or "utf-8"
    lines = content.decode(encoding, "replace").replace("\0", "").splitlines()
    last = next((line for line in reversed(lines) if line.strip()), "")
    separator = next((mark for mark in "\t;," if mark in last), " ")
    marks, may_be_header = [], True
    for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
        cells = [tidy(cell) for cell in cells]
        if not any(cells) or cells[0].startswith(("\\", "#")):  # Audacity gives a label's frequencies after a backslash
            continue
        times = [parse_number(cell.replace(",", "."), ".") for cell in cells[:2]]
        is_header, may_be_header = may_be_header and times == [None, None], False
        if is_header:
            continue
        match times, cells[2:]:
            case [float() | int() as start, float() | int() as end], [label, *_] if label and 0 <= start <= end:
                marks.append(Mark(start, end, label))
            case _:
                raise LutsmithError(
                    f"line {number} of {track.name} is not a start and an end in seconds, and then a label; mend it"
                )
    return marks
