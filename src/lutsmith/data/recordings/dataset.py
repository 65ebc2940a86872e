"""Recordings as a training set."""

import posixpath
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from lutsmith.columns.arrow import Words
from lutsmith.data.labels import classes_of, training_labels
from lutsmith.data.names import check_two_classes, divided, file_labels, name_fields, origin, usual_field
from lutsmith.data.parts import Dataset, Decision, Options, Part, Schema, Take
from lutsmith.data.recordings import clocks
from lutsmith.data.recordings.files import Account
from lutsmith.data.recordings.logs import FEW_ROWS
from lutsmith.data.recordings.ranges import fit_ranges
from lutsmith.data.recordings.reading import FileLabels, Source, with_known_labels
from lutsmith.data.recordings.roles import (
    Roles,
    channels_on_a_line,
    group_column,
    label_column,
    leave_out,
    lines_are_windows,
    usual_logs,
)
from lutsmith.data.recordings.sensors import Joiner, find_sensors
from lutsmith.data.recordings.takes import Cutter, Stretch, at_rate
from lutsmith.data.recordings.windows import USUAL_WINDOW, cut, usual_hop, usual_length
from lutsmith.data.sources import File, spread
from lutsmith.errors import LutsmithError
from lutsmith.model import Array, RecordingFrontend, SignalFrontend, WindowFrontend
from lutsmith.notes import counted, listed, note
from lutsmith.runtime.windows import fit_samples

OPTIONS = (
    "target",
    "group",
    "window",
    "hop",
    "rate",
    "axes",
    "features",
    "drop",
    "keep",
    "header",
    "decimal",
    "encoding",
)

_SLOW_SHARE = 0.1  # of the takes, that must be as slow as the model's rate
_SURVEY_TAKES, _SURVEY_ROWS = 200, 1 << 18


def recordings_dataset(source: Source, options: Options, slides: bool) -> Dataset:
    """If the learner `slides`, a row is a window of readings, and otherwise its statistics."""
    options.allow("recordings", *OPTIONS)
    if options.features not in (None, "statistics") or "y" in (options.axes or ""):
        raise LutsmithError(f"{source.path} holds recordings; leave out --features and --axes for sound and pictures")
    train_files, test_files = divided(source.files)
    account = Account(source.path)
    logs = account.logs(source.read(train_files, options))
    if sensors := logs and find_sensors(logs, options.drop):
        logs = account.logs(Joiner(sensors).joined(logs))
    if not logs:
        account.settle()
    roles = Roles(usual_logs(logs), options)
    files = [log.file for log in logs if len(log) > FEW_ROWS or log.columns.names == roles.columns.names]
    target, group = _label_and_group(roles, source, files, account)
    are_lines = lines_are_windows(roles)
    if not are_lines and max(map(len, roles.logs)) == 1:
        raise LutsmithError(f"each file in {source.path} has one line; if that is an example, give --window 1")
    leave_out(roles, are_lines, sensors or ())
    frontend = _frontend(roles, are_lines, target=target, group=group, sensors=tuple(sensors or ()))

    if roles.group is None and group is not None:
        name_fields(files, group, "--group")  # which refuses names that lack it
    labels = FileLabels(source, files, frontend, target, labelled=True)
    stretches = labels.stretches(logs, Cutter(frontend, account, *labels.columns))
    del logs
    if not stretches:
        account.settle()
        raise LutsmithError(f"no row of {source.path} has a label; check --target")
    rate, tick = _rate(stretches, options.rate, roles)
    frontend = replace(frontend, rate=rate, tick=tick)
    takes, classes = _with_labels(at_rate(stretches, frontend, account), source, account, target == "name")
    account.settle(rate)
    tested = (
        with_known_labels(source.takes(test_files, frontend, options, target, labelled=True), classes)
        if test_files
        else []
    )

    length = frontend.length if are_lines else options.window or max(2, min(USUAL_WINDOW, usual_length(takes)))
    hop = options.hop or (length if are_lines else usual_hop(length))
    survey = np.concatenate(
        [spread(take.readings, _SURVEY_ROWS // min(len(takes), _SURVEY_TAKES)) for take in spread(takes, _SURVEY_TAKES)]
    )
    scales = fit_samples(list(survey.T))
    settings: dict[str, Any] = {field.name: getattr(frontend, field.name) for field in fields(RecordingFrontend)}
    settings |= {"length": length, "hop": hop, **fit_ranges(spread(takes, _SURVEY_TAKES), survey)}
    if slides and options.features is None:
        schema = Schema((), classes, SignalFrontend(**settings), axes="time,channel")
    else:
        settings |= {
            name: tuple(getattr(scales, name).tolist()) for name in ("exponents", "offsets", "single", "blank")
        }
        schema = Schema((), classes, (statistics := WindowFrontend(**settings)), statistics.names)
    _point_out_rows(takes, frontend, options)
    decisions = _decisions(roles, frontend, 2.0**-scales.exponents, takes, classes)
    return cut(Dataset(Part(()), None, schema, "", decisions, recordings=(takes, tested)), length, hop)


def _label_and_group(
    roles: Roles, source: Source, files: list[File], account: Account
) -> tuple[str | None, str | None]:
    """Each is the name of a column, or a field of the paths."""
    options, names = roles.options, roles.columns.names
    target, is_one_file = options.target, len(source.files) == 1
    if not (source.spans and target is None):
        target = target or usual_field(files if len(files) > 1 else [*files, *_unread_among(files, account)])
        try:
            is_named = len(set(file_labels(files, Path(source.path), target))) > 1 and not is_one_file
        except LutsmithError:
            is_named = False
        # Where a file's name could be anything, a column of labels says more.
        is_named &= options.target is not None or target is None or not _has_label_column(roles)
        roles.target = label_column(roles, is_named, is_one_file)
    roles.group = group_column(roles)
    if roles.group is not None and roles.group == roles.target:
        raise LutsmithError(f"column {names[roles.group]!r} is the target, so --group cannot name it")
    return (
        target if roles.target is None else names[roles.target],
        options.group if roles.group is None else names[roles.group],
    )


def _has_label_column(roles: Roles) -> bool:
    at = label_column(roles, is_named=False, is_one_file=False)
    return at is not None and roles.is_in_runs(at)


def _frontend(roles: Roles, are_lines: bool, **settings: Any) -> RecordingFrontend:
    """All that it takes to find the takes."""
    columns = roles.columns
    own = tuple(columns.names[at] for at in roles.channels)
    settings |= {"columns": columns.names, "hop": 1}
    if not are_lines:
        clock = None if roles.clock is None else columns.names[roles.clock]
        return RecordingFrontend(channels=own, length=2, clock=clock, **settings)
    count = channels_on_a_line(roles)
    if roles.options.axes is None:
        note(
            f"each line is read as a window of {len(own) // count:,} time steps and {counted(count, 'channel')}; for "
            "other windows give --axes time,channel and --window, and for a time step on each line, --window alone"
        )
    settings |= {"line": own, "line_is_by_channel": roles.options.axes == "channel,time"}
    return RecordingFrontend(channels=tuple(f"x{at}" for at in range(count)), length=len(own) // count, **settings)


def _rate(stretches: Sequence[Stretch], given: float | None, roles: Roles) -> tuple[float | None, float | None]:
    """The model's rate, and the seconds in a unit of a clock that does not show its own.

    The slowest common rate is taken, since readings that are made up between others would give their takes away.
    """
    timed = [each for each in stretches if each.period and each.doubt < 0.25]
    known, bare = ([each.period or 0.0 for each in timed if each.is_known == wanted] for wanted in (True, False))
    tick = None
    if bare and roles.clock is not None:
        period, times = float(np.median(bare)), roles.along(roles.clock)[0]
        if given:
            tick = 1 / (period * given)
        else:
            tick = clocks.likely_unit(period, not np.nansum(np.abs(times % 1)))
            unit = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}[tick]
            note(
                f"{roles.columns.names[roles.clock]!r} has no unit, so it is taken for {unit}, which makes "
                f"{1 / (period * tick):.3g} Hz; if that is wrong, give --rate"
            )
        known += [each * tick for each in bare]
    if given or not known:
        return given and float(given), tick
    rates = 1 / np.array(known)
    slow = np.quantile(rates, _SLOW_SHARE, method="higher")
    return float(f"{np.median(rates[np.abs(rates / slow - 1) < clocks.SAME_RATE]):.3g}"), tick


def _with_labels(
    takes: list[Take], source: Source, account: Account, by_name: bool
) -> tuple[list[Take], tuple[Any, ...]]:
    texts = [take.label for take in takes]
    if account.unread:
        _check_no_class_is_lost(takes, account, by_name)
    check_two_classes(texts, Path(source.path), "recordings")
    distinct, codes = np.unique(texts, return_inverse=True)
    labels = training_labels(Words(codes, distinct.tolist()), str(source.path))
    sizes = [min(len(take.readings), FEW_ROWS) for take in takes]  # a class may be one take, and no identifier
    classes = classes_of(labels.repeat(sizes), f"the labels of {source.path}", "check --target")
    return [take._replace(label=label) for take, label in zip(takes, labels.tolist(), strict=True)], classes


def _unread_among(files: Sequence[File], account: Account) -> list[File]:
    return [each.file for each in account.unread if each.file.suffix == files[0].suffix]


def _check_no_class_is_lost(takes: Sequence[Take], account: Account, by_name: bool) -> None:
    """A class must not vanish because none of its files can be read."""
    read = {PurePosixPath(take.file) for take in takes}
    depth = len(PurePosixPath(posixpath.commonpath([path.parent for path in read])).parts)
    tops = {path.parts[: depth + 1] for path in read}
    names, suffixes = {path.name.partition(".")[0] for path in read}, {path.suffix for path in read}
    for file, reason, _ in account.unread:
        if by_name and file.path.suffix in suffixes and file.path.name.partition(".")[0] not in names:
            raise LutsmithError(f"{file.name} {reason}, so its class would be lost; mend or remove the file")
        if len(file.path.parts) > depth + 1 and file.path.parts[: depth + 1] not in tops:
            raise LutsmithError(f"{file.name} {reason}, and its folder has no recording; mend or remove the folder")


def _point_out_rows(takes: Sequence[Take], frontend: RecordingFrontend, options: Options) -> None:
    """Lines with no clock, each unlike the one before, in a file for each class, may be examples of their own."""
    if options.window or frontend.line or frontend.rate or len(takes) > len({take.label for take in takes}):
        return
    centred = np.nan_to_num(takes[0].readings[:10_000] - np.nanmean(takes[0].readings[:10_000], axis=0))
    if ((np.diff(centred, axis=0) ** 2).mean(axis=0) > 1.5 * (centred**2).mean(axis=0)).all():
        note("each line is read as a time step; if each is an example of its own, give --window 1")


def _decisions(
    roles: Roles, frontend: RecordingFrontend, steps: Array, takes: Sequence[Take], classes: tuple[Any, ...]
) -> tuple[Decision, ...]:
    names = roles.columns.names
    found = {at: Decision(names[at], "left out", reason) for at, reason in roles.reasons.items()}
    if roles.clock is not None:
        found[roles.clock] = Decision(
            names[roles.clock], "clock", "gives the rate and the breaks" if frontend.rate else "gives the breaks"
        )
    for at, name, step in zip(roles.channels, frontend.channels, steps, strict=False):
        found[at] = Decision(name, "channel", f"in steps of {step:g}")
    decisions = [decision for _, decision in sorted(found.items())]
    source = origin(frontend.target) if roles.target is None else names[roles.target]
    decisions.append(Decision(source, "label", listed(classes, 4)))
    if frontend.group is not None:
        source = origin(frontend.group) if roles.group is None else names[roles.group]
        decisions.append(Decision(source, "group", listed(sorted({take.group for take in takes}), 4)))
    return tuple(decisions)
