"""What each column of the training recordings is: a channel, the clock, the label, the group, or of no use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from lutsmith.columns.cells import match, name_key
from lutsmith.data.names import is_field
from lutsmith.data.parts import Options
from lutsmith.data.recordings.clocks import evident_unit, is_clock, timing
from lutsmith.data.recordings.logs import Columns, Log
from lutsmith.data.sources import spread
from lutsmith.data.tabular.roles import name_words, names_subject
from lutsmith.errors import LutsmithError
from lutsmith.model import Array
from lutsmith.notes import listed, note

_LABEL_WORDS = {"label", "labels", "class", "target", "activity", "gesture"}
_JUDGED_FILES, _JUDGED_PIECES, _JUDGED_ROWS = 200, 200, 20_000
_LONG_RUN = 20  # rows
_FEW_SENSORS = 8
_WIDE = 32  # columns, from which a line may be a window


@dataclass
class Roles:
    """Columns by their place in the layout that most files have."""

    logs: Sequence[Log]  # some of those files
    options: Options
    target: int | None = None
    group: int | None = None
    clock: int | None = None
    reasons: dict[int, str] = field(default_factory=dict)  # for leaving out

    @property
    def columns(self) -> Columns:
        return self.logs[0].columns

    @property
    def channels(self) -> list[int]:
        taken = {*self.reasons, self.target, self.group}
        return [at for at in self.columns.numeric if at not in taken]

    def find(self, wanted: str, option: str) -> int:
        names = self.columns.names
        [at] = match([wanted], names, name_key)
        if at is None and wanted.isdecimal() and 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        if at is None:
            choice = f"it has {listed(names, 20)}" if self.columns.has_header else f"give a number, 1 to {len(names)}"
            raise LutsmithError(f"{self.logs[0].file.name} has no column {wanted!r} for {option}; {choice}")
        return at

    def changes(self, column: int) -> list[Array]:
        """For each log, the rows at which a column's value changes."""
        return [changes_in(log.values[column]) for log in self.logs]

    def is_in_runs(self, column: int) -> bool:
        """Whether a column changes within files as labels do: now and then, among few values."""
        changes, rows = sum(map(len, self.changes(column))), sum(map(len, self.logs))
        if not 0 < _LONG_RUN * changes <= rows or column in self.columns.stamps:
            return False
        values = np.concatenate([spread(log.values[column], _JUDGED_ROWS) for log in self.logs])
        return not np.nansum(np.abs(values % 1)) and len(np.unique(values)) <= 1000

    @cached_property
    def pieces(self) -> list[tuple[Log, int, int]]:
        """Some stretches that have one label and no blank line."""
        found = []
        for log in self.logs:
            cuts = [changes_in(log.values[at]) for at in (self.target, self.group) if at is not None]
            ends = np.unique(np.concatenate([[0, len(log)], log.takes, log.breaks, *cuts])).astype(int).tolist()
            found += [
                (log, start, min(stop, start + _JUDGED_ROWS))
                for start, stop in spread(list(pairwise(ends)), _JUDGED_PIECES)
            ]
        return list(spread(found, _JUDGED_PIECES))

    def along(self, column: int) -> list[Array]:
        return [log.values[column, start:stop] for log, start, stop in self.pieces]


def changes_in(values: Array) -> Array:
    """The rows that differ from the one before."""
    found = np.flatnonzero(values[1:] != values[:-1]) + 1
    return found[~(np.isnan(values[found]) & np.isnan(values[found - 1]))]


def usual_logs(logs: Sequence[Log]) -> Sequence[Log]:
    """Some of the logs in the layout that holds most readings. Side files are many, but short."""
    sizes = Counter[tuple[str, ...]]()
    for log in logs:
        sizes[log.columns.names] += min(len(log), 100)
    names = sizes.most_common(1)[0][0]
    return spread([log for log in logs if log.columns.names == names], _JUDGED_FILES)


def label_column(roles: Roles, is_named: bool, is_one_file: bool) -> int | None:
    """The column of labels, unless the paths hold them. `is_named` says whether the paths could."""
    wanted, columns = roles.options.target, roles.columns
    if wanted is not None and (is_one_file or not is_field(wanted)):
        return roles.find(wanted, "--target")
    if wanted is not None:
        at = int(wanted) - 1 if wanted.isdecimal() and 1 <= int(wanted) <= len(columns.names) else None
        if at is None or not (roles.is_in_runs(at) or (at in columns.words and not is_named)):
            return None
        if is_named and at not in columns.words:
            raise LutsmithError(
                f"--target {wanted} could be a part of the files' names or a column, which changes as labels do; "
                f"give --target 'part {wanted}' or --target {columns.names[at]!r}"
            )
        return at
    named = [
        at for at, name in enumerate(columns.names) if _LABEL_WORDS & {*name_words(name)[:1], name_words(name)[-1]}
    ]
    named = sorted(
        (at for at in named if at in columns.words or roles.is_in_runs(at) or not any(map(len, roles.changes(at)))),
        key=lambda at: at not in columns.words,
    )
    texts = [at for at in columns.words if not names_subject(columns.names[at]) and roles.is_in_runs(at)]
    if is_named:
        if varying := [at for at in named if roles.is_in_runs(at)]:
            name = columns.names[varying[0]]
            raise LutsmithError(
                f"the labels could be the files' folders or names, or the column {name!r}, which changes within "
                f"files; give --target {name!r}, --target folder or --target name"
            )
        if texts:
            note(
                f"the labels are taken from the paths; if they are in {columns.names[texts[0]]!r}, give it to --target"
            )
        return None
    if named or len(texts) == 1:
        return (named or texts)[0]
    if is_one_file or texts:
        choice = f"it has {listed(columns.names, 20)}" if columns.has_header else "give its number"
        raise LutsmithError(f"name the column of labels in {roles.logs[0].file.name} with --target; {choice}")
    return None


def group_column(roles: Roles) -> int | None:
    """A number means a column where the labels are one too."""
    wanted, names = roles.options.group, roles.columns.names
    if wanted is not None:
        is_column = not is_field(wanted) or (wanted.isdecimal() and roles.target is not None)
        return roles.find(wanted, "--group") if is_column else None
    kept = {roles.find(name, "--keep") for name in roles.options.keep}
    found = [at for at, name in enumerate(names) if at not in {*kept, roles.target} and names_subject(name)]
    return next((at for at in found if roles.is_in_runs(at) or not any(map(len, roles.changes(at)))), None)


def leave_out(roles: Roles, are_lines: bool, sensors: Sequence[str]) -> None:
    """Find the clock, and every column that is no sensor."""
    columns, options = roles.columns, roles.options
    dropped = [name for name in options.drop if not sensors or match([name], columns.names, name_key)[0] is not None]
    roles.reasons |= {roles.find(name, "--drop"): "as asked" for name in dropped}
    kept = {roles.find(name, "--keep") for name in options.keep}
    free = [at for at in range(len(columns.names)) if at not in {*roles.reasons, *kept, roles.target, roles.group}]
    # Neighbouring lines that are windows say nothing of a column, but for one at either end.
    judged = [at for at in free if at in columns.numeric and not (are_lines and 2 <= at < len(columns.names) - 1)]
    clocks = [
        at for at in free if at in columns.stamps or (at in judged and is_clock(columns.heading(at), roles.along(at)))
    ]
    unlike = dict.fromkeys(clocks, "times or sample numbers")
    if clocks and not are_lines:
        roles.clock = max(clocks, key=lambda at: _clock_rank(roles, at))
    pauses = [timing(times).breaks for times in roles.along(roles.clock)] if roles.clock is not None else None
    for at in (at for at in judged if at not in unlike):
        pieces = roles.along(at)
        if not any(np.isfinite(piece).any() for piece in pieces):
            unlike[at] = "empty"
        elif all(_is_still(piece, None if pauses is None else pauses[index]) for index, piece in enumerate(pieces)):
            unlike[at] = "constant within each recording"
    for at in (at for at in free if at in columns.words):
        roles.reasons[at] = "not numbers"
        changes, rows = sum(map(len, roles.changes(at))), sum(map(len, roles.logs))
        if len(columns.words[at]) <= _FEW_SENSORS and 4 * changes > rows and not are_lines:
            raise LutsmithError(
                f"lines of {listed(list(columns.words[at]))} are mixed in {roles.logs[0].file.name}; if those are "
                f"sensors, give each a file of its own, and otherwise give --drop {columns.names[at]!r}"
            )
    if set(roles.channels) <= set(unlike):  # then they are all that there is to learn from
        unlike, roles.clock = {at: why for at, why in unlike.items() if at in columns.stamps}, None
    roles.reasons |= unlike
    if not roles.channels:
        raise LutsmithError(
            f"{roles.logs[0].file.name} has no column of numbers left; a recording has one for each channel"
        )


def _is_still(piece: Array, pauses: Array | None) -> bool:
    known = np.flatnonzero(~np.isnan(piece))
    changes = known[1:][np.diff(piece[known]) != 0]
    return not len(changes) or (pauses is not None and bool(np.isin(changes, pauses).all()))


def _clock_rank(roles: Roles, at: int) -> tuple[bool, bool, bool]:
    """A time is better than a count, a fine one than one that repeats, and one with a unit than one without."""
    pieces = roles.along(at)
    steps = np.concatenate(list(map(np.diff, pieces)))
    has_unit = at in roles.columns.stamps or evident_unit(roles.columns.heading(at), pieces[0][0]) is not None
    return (
        has_unit or bool(np.mean(steps == 1) < 0.9 and np.mean(steps != 0) > 0.9),
        bool(np.mean(steps > 0) > 0.9),
        has_unit,
    )


def lines_are_windows(roles: Roles) -> bool:
    """Many unnamed columns that are all alike are one signal's samples, and not so many sensors."""
    if roles.options.axes is not None:
        return True
    columns, numeric = roles.columns, roles.columns.numeric
    stems = {"".join(name_words(columns.names[at])) for at in numeric}
    if roles.options.window or len(numeric) < _WIDE or (columns.has_header and len(stems) > len(numeric) // 8):
        return False
    if any(is_clock(columns.heading(at), roles.along(at)) for at in numeric[:2]):
        return False
    # From one time step to the next a sensor changes less than from one recording to another.
    values = _first_lines(roles.logs[:1], numeric)
    centred = values - values.mean(axis=1, keepdims=True)
    return bool(np.mean(np.diff(centred, axis=1) ** 2) > np.mean(centred**2)) if values.shape[1] > 2 else True


def _first_lines(logs: Sequence[Log], columns: list[int]) -> Array:
    return np.nan_to_num(np.concatenate([log.values[columns, :200] for log in logs], axis=1), posinf=0, neginf=0)


def channels_on_a_line(roles: Roles) -> int:
    """Where channels take turns along a line, each has a level or a spread of its own."""
    width, options = len(roles.channels), roles.options
    if options.axes == "time":
        return 1
    if options.window:
        if width % options.window:
            raise LutsmithError(
                f"a line has {width:,} readings, which is no whole number of windows of {options.window:,}"
            )
        return width // options.window
    if options.axes is not None:
        raise LutsmithError(f"with --axes {options.axes}, give --window too, to say how many time steps a line has")
    values = _first_lines(roles.logs[:20], roles.channels)
    profiles = values.mean(axis=1), values.std(axis=1)
    for count in (count for count in (2, 3, 4, 6, 9) if width % count == 0):
        turns = [profile.reshape(-1, count) for profile in profiles]
        if any(each.mean(axis=0).var() > 4 * each.var(axis=0).mean() for each in turns):
            return count
    return 1
