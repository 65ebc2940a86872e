"""Which files are recordings, and an account of those that are not or that are damaged."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lutsmith.data.recordings.formats import SUFFIXES
from lutsmith.data.recordings.logs import FEW_ROWS, Log, Unread
from lutsmith.data.sources import File, reading
from lutsmith.data.tabular import formats
from lutsmith.errors import LutsmithError
from lutsmith.notes import counted, listed, note

_MOST_DAMAGED = 0.1  # of the files


def tabular_files(files: Sequence[File]) -> list[File]:
    """Files of tabular data, and plain text beside them that is no note or README, since it is mostly numbers."""
    return _with_plain(files, formats.SUFFIXES)


def recording_files(files: Sequence[File]) -> list[File]:
    """With no file of a usual kind, text of any name will do, if it is mostly numbers."""
    plain = [file for file in files if file.suffix in formats.PLAIN_SUFFIXES]
    found = _with_plain(files, SUFFIXES) if len(plain) <= len(files) / 2 else []
    return found or (plain and _with_plain(files, SUFFIXES, always=True)) or list(filter(_is_numbers, files))


def _with_plain(files: Sequence[File], suffixes: Sequence[str], always: bool = False) -> list[File]:
    if not (always or any(file.suffix in suffixes for file in files)):
        return []
    return [
        file
        for file in files
        if file.suffix in suffixes or (file.suffix in formats.PLAIN_SUFFIXES and (always or _is_numbers(file)))
    ]


def _is_numbers(file: File) -> bool:
    with reading(file.name), file.open() as stream:
        start = stream.read(4096).translate(None, b" \t\r\n\0")
    return 3 * len(re.findall(b"[0-9]", start)) > len(start)


@dataclass
class Account:
    """What was not read as it stood. It is told in a few notes at the end, unless it is so much as to be an error."""

    source: Path | str
    names: Counter[str] = field(default_factory=Counter)  # of the files that were read
    unread: list[Unread] = field(default_factory=list)
    skipped: int = 0
    example: str = ""
    rates: Counter[float] = field(default_factory=Counter)  # of the takes that were resampled
    gappy: list[str] = field(default_factory=list)

    def logs(self, results: Iterable[Log | Unread]) -> list[Log]:
        logs = []
        for result in results:
            if isinstance(result, Unread):
                self.unread.append(result)
            else:
                logs.append(result)
        return logs

    def used(self, log: Log) -> None:
        self.names[log.file.path.name] += 1
        if log.skipped:
            self.skipped += log.skipped
            self.example = self.example or f"{listed([log.example])} in {log.file.name}"

    def unfit(self, log: Log, reason: str) -> None:
        """A file of a few lines beside the recordings describes them."""
        self.unread.append(Unread(log.file, reason, is_damaged=len(log) > FEW_ROWS))

    def settle(self, rate: float | None = None) -> None:
        names, suffixes = (
            Counter(each.file.path.name for each in self.unread),
            {Path(name).suffix for name in self.names},
        )

        def is_side(each: Unread) -> bool:
            name, suffix = each.file.path.name, each.file.path.suffix
            is_apart = suffix not in suffixes or (names[name] > 1 and not re.search(r"\d", name))
            return (
                bool(self.names)
                and name not in self.names
                and (is_apart or not (each.is_damaged or each.reason == "is empty" or re.search(r"\d", name)))
            )

        sides = [each.file.path.name for each in self.unread if is_side(each)]
        damaged = [each for each in self.unread if not is_side(each)]
        count = self.names.total() + len(damaged)
        if damaged and (not self.names or len(damaged) > max(1, _MOST_DAMAGED * count)):
            others = f" ({len(damaged):,} of the {count:,} recordings cannot be read)" * (count > 1)
            raise LutsmithError(f"{damaged[0].file.name} {damaged[0].reason}{others}; mend or remove such files")
        if sides:
            note(f"skipped {counted(len(sides), 'file')} beside the recordings: {listed(sorted(set(sides)))}")
        lines = f"{counted(self.skipped, 'line')} among the readings, such as {self.example}"
        files = damaged and f"{counted(len(damaged), 'damaged file')}: {damaged[0].file.name} {damaged[0].reason}"
        if skipped := [lines] * bool(self.skipped) + [str(files)] * bool(damaged):
            note("skipped " + "; and ".join(skipped))
        if self.rates:
            rates = ", ".join(f"{each:g}" for each, _ in self.rates.most_common(5))
            note(
                f"resampled {counted(self.rates.total(), 'recording')} from {rates} Hz to the model's rate, {rate:g} Hz"
            )
        if self.gappy:
            note(f"{listed(self.gappy, 3)} lacks over a tenth of a channel's readings; a gap repeats the last one")
