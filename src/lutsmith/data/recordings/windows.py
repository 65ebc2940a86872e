"""From takes to rows: windows of readings for sliding tables, or their statistics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lutsmith.data.parts import Dataset, Part, Take, group_keys
from lutsmith.data.windows import Windows
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, RecordingFrontend, SignalFrontend, WindowFrontend
from lutsmith.notes import counted, listed, note
from lutsmith.runtime.convert import to_samples
from lutsmith.runtime.windows import lengthened, without_gaps
from lutsmith.splits.folds import is_undivided, numbered

USUAL_WINDOW = 64

_SAMPLES_AT_ONCE = 1 << 22


def usual_hop(length: int) -> int:
    return max(1, length // 4)


def usual_length(takes: Sequence[Take], share: float = 0.1) -> int:
    """A length that nearly all takes have. Scraps between pauses count for as little as they hold."""
    sizes = np.array([len(take.readings) for take in takes])
    weights = np.where([take.is_whole for take in takes], np.median(sizes), sizes)
    return int(np.quantile(sizes, share, weights=weights, method="inverted_cdf"))


def window_part(takes: Sequence[Take], frontend: RecordingFrontend, first: int = 0) -> Part:
    """Takes are numbered from `first`. For sliding tables, a whole one that is too short is lengthened."""
    length, hop, slides = frontend.length, frontend.hop, isinstance(frontend, SignalFrontend)
    if isinstance(frontend, WindowFrontend):
        series = [to_samples(frontend, take.readings) for take in takes]
    else:
        series = [lengthened(without_gaps(take.readings), length * take.is_whole) for take in takes]
    counts = np.maximum(0, 1 + (np.array(list(map(len, series))) - length) // hop)
    owners = np.repeat(np.arange(len(takes)), counts)
    starts = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]) * hop
    windows = Windows(series, owners, starts, np.arange(length))
    _, files, offsets, labels, groups, _ = zip(*takes, strict=True)
    return Part(
        windows if slides else _statistics(windows, frontend),
        None if labels[0] is None else _array(labels)[owners],
        group_keys(groups)[owners],
        np.array(files, object)[owners],
        np.array(offsets)[owners] + starts,
        first + owners,
    )


def _array(labels: Sequence[object]) -> Array:
    """Labels that training never saw may be of another type."""
    return np.array(labels, object if len(set(map(type, labels))) > 1 else None)


def _statistics(windows: Windows, frontend: RecordingFrontend) -> Array:
    assert isinstance(frontend, WindowFrontend)
    rows = np.empty((len(windows), frontend.row_size), np.int32)
    step = max(1, _SAMPLES_AT_ONCE // (frontend.length * len(frontend.channels)))
    for start in range(0, len(rows), step):
        some = np.asarray(windows.take(slice(start, start + step)), np.int16)
        rows[start : start + step] = frontend.statistics.evaluate(some)
    return rows


def short_takes(takes: Sequence[Take], frontend: RecordingFrontend) -> list[Take]:
    """Those that give no window."""
    lengthens = isinstance(frontend, SignalFrontend)
    return [take for take in takes if len(take.readings) < frontend.length and not (lengthens and take.is_whole)]


def point_out_short(short: Sequence[Take], length: int) -> None:
    if short:
        first = f"{short[0].file}: its {len(short[0].readings):,} samples" + f" from {short[0].start:,}" * bool(
            short[0].start
        )
        note(f"left out {counted(len(short), 'take')} too short for a window of {length:,}, such as {first}")


def lone_classes(takes: Sequence[Take]) -> Array:
    """For each take, whether its whole class is in one file, or from one subject."""
    classes = numbered([str(take.label) for take in takes])
    return is_undivided(classes, numbered([take.group for take in takes]))[classes]


def cut(dataset: Dataset, length: int, hop: int) -> Dataset:
    """A data set of recordings, in windows of this size."""
    assert dataset.recordings is not None and isinstance(dataset.schema.frontend, RecordingFrontend)
    (takes, tested), frontend = dataset.recordings, replace(dataset.schema.frontend, length=length, hop=hop)
    train = window_part(takes, frontend)
    assert train.labels is not None and train.groups is not None and train.takes is not None
    if lost := sorted(set(dataset.schema.labels) - set(np.unique(train.labels).tolist())):
        raise LutsmithError(f"no recording of {listed(lost)} fills a window; give a shorter --window")
    # The takes of such a class are the nearest that it has to groups.
    train = replace(train, groups=np.where(lone_classes(takes)[train.takes], train.takes, train.groups))
    test = window_part(tested, frontend) if tested else None
    description = f"a window of {length:,} samples, one every {hop:,}"
    if isinstance(frontend, WindowFrontend):
        description = f"{frontend.row_size} features of {description}"
    schema = replace(dataset.schema, shape=train.rows.shape[1:], frontend=frontend)
    return replace(
        dataset, train=train, test=test if test and len(test) else None, schema=schema, description=description
    )
