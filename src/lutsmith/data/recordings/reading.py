"""Recordings as rows for a model, read as its training data was."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from lutsmith.data.labels import as_known
from lutsmith.data.names import (
    Span,
    file_labels,
    is_field,
    listed_labels,
    name_fields,
    shared_depth,
    usable,
    usual_field,
    wanted_part,
)
from lutsmith.data.parts import Options, Part, Schema, Take
from lutsmith.data.recordings.files import Account, recording_files
from lutsmith.data.recordings.formats import read_logs, tabular_log
from lutsmith.data.recordings.logs import FEW_ROWS, Log, Unread
from lutsmith.data.recordings.ranges import point_out_scale
from lutsmith.data.recordings.sensors import Joiner
from lutsmith.data.recordings.takes import Cutter, Stretch, at_rate
from lutsmith.data.recordings.windows import point_out_short, short_takes, window_part
from lutsmith.data.sources import File, is_collection
from lutsmith.data.tabular.formats import frame_tabular
from lutsmith.errors import LutsmithError
from lutsmith.model import Label, RecordingFrontend

_READINGS_A_BATCH = 1 << 22


@dataclass(frozen=True)
class Source:
    """The recordings at a path, and what any label files say of them."""

    path: Path | str
    files: Sequence[File]
    spans: dict[PurePosixPath, list[Span]] = field(default_factory=dict)
    read: Callable[[Sequence[File], Options], Iterable[Log | Unread]] = read_logs

    @classmethod
    def at(cls, path: Path, files: Sequence[File]) -> Source:
        if not is_collection(path):
            return cls(path, files)
        return cls(path, usable(recording_files(files), files, "recordings", path), listed_labels(files))

    @classmethod
    def of_frame(cls, frame: Any) -> Source:
        tabular = frame_tabular(frame)
        file = File(PurePosixPath(tabular.name), tabular.name, open)  # type: ignore[arg-type]
        return cls(tabular.name, [file], read=lambda *_: [tabular_log(file, tabular)])

    def batches(
        self, files: Sequence[File], frontend: RecordingFrontend, options: Options, target: str | None, labelled: bool
    ) -> Iterator[list[Take]]:
        """A few files' takes at a time. The notes come after the last."""
        account, joiner = Account(self.path), Joiner(frontend.sensors)
        # Side files have no label, and may lie where no recording does.
        labels = FileLabels(self, _main_files(files), frontend, target, labelled)
        cutter, is_checked = Cutter(frontend, account, *labels.columns), False
        for results in _in_batches(self.read(files, options), by_folder=bool(frontend.sensors)):
            logs = account.logs(results)
            logs = account.logs(joiner.joined(logs)) if frontend.sensors else logs
            if takes := at_rate(labels.stretches(logs, cutter), frontend, account, options.rate):
                if not is_checked:
                    point_out_scale(takes, frontend)
                is_checked = True
                yield takes
        account.settle(frontend.rate)

    def takes(
        self, files: Sequence[File], frontend: RecordingFrontend, options: Options, target: str | None, labelled: bool
    ) -> list[Take]:
        return [take for takes in self.batches(files, frontend, options.of_text, target, labelled) for take in takes]


class FileLabels:
    """Labels and groups from a label file or from the paths, unless `columns` hold them."""

    def __init__(
        self, source: Source, files: Sequence[File], frontend: RecordingFrontend, target: str | None, labelled: bool
    ) -> None:
        if target and target.isdecimal() and len(files) == 1 and frontend.target in frontend.columns:
            target = frontend.columns[min(int(target), len(frontend.columns)) - 1]
        self.columns = [name if labelled and not is_field(name) else None for name in (target, frontend.group)]
        self._spans: dict[PurePosixPath, list[Span]] | None = None
        self._groups: dict[PurePosixPath, str] = {}
        if labelled and self.columns[0] is None:
            self._spans = {} if target else dict(source.spans)
            if unlisted := [file for file in files if file.path not in self._spans]:
                field = target or (usual_field(unlisted) if source.spans else None)
                names = file_labels(unlisted, Path(source.path), field)
                self._spans |= {file.path: [Span(name)] for file, name in zip(unlisted, names, strict=True)}
        if labelled and frontend.group and self.columns[1] is None:
            with suppress(LutsmithError):  # new files may be named in another way
                self._groups = dict(
                    zip((file.path for file in files), name_fields(files, frontend.group, "--group"), strict=True)
                )

    def stretches(self, logs: Sequence[Log], cutter: Cutter) -> list[Stretch]:
        found = []
        for log in logs:
            path = log.file.path
            if self._spans is not None and path not in self._spans and len(log) > FEW_ROWS:
                raise LutsmithError(f"{log.file.name} is in no class's folder; move it into one, or away")
            spans = None if self._spans is None else self._spans.get(path, [])
            found += cutter.stretches(log, spans, self._groups.get(path) or str(path))
        return found


def _main_files(files: Sequence[File]) -> list[File]:
    """Without those that lie above all the folders, if most files are in folders."""
    depth = shared_depth(files)
    inner = [file for file in files if len(file.path.parts) > depth + 1]
    return inner if 2 * len(inner) > len(files) else list(files)


def _in_batches(results: Iterable[Log | Unread], by_folder: bool) -> Iterator[list[Log | Unread]]:
    batch, size = list[Log | Unread](), 0
    for _, together in groupby(results, lambda result: result.file.path.parent if by_folder else result.file.path):
        for result in together:
            batch.append(result)
            size += result.values.size if isinstance(result, Log) else 0
        if size >= _READINGS_A_BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def with_known_labels(takes: list[Take], known: Sequence[Label]) -> list[Take]:
    labels = as_known(np.array([take.label for take in takes]), known).tolist() if takes else []
    return [take._replace(label=label) for take, label in zip(takes, labels, strict=True)]


def recording_parts(source: Source, schema: Schema, options: Options, labelled: bool, training: bool) -> Iterator[Part]:
    frontend, files = schema.frontend, wanted_part(source.files, training)
    assert isinstance(frontend, RecordingFrontend)
    count, rows, short = 0, 0, list[Take]()
    for takes in source.batches(files, frontend, options, options.target or frontend.target, labelled) if files else ():
        part = window_part(with_known_labels(takes, schema.labels) if labelled else takes, frontend, count)
        short += [take._replace(readings=take.readings.copy()) for take in short_takes(takes, frontend)]
        count, rows = count + len(takes), rows + len(part)
        yield from part.in_batches()
    point_out_short(short, frontend.length)
    if files and not rows:
        raise LutsmithError(f"no recording in {source.path} fills a window; give longer ones")
