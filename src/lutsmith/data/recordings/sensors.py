"""Takes that are a file for each sensor, joined on time."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lutsmith.columns.cells import name_key
from lutsmith.data.recordings.clocks import epoch_unit, is_clock, timing, unit_in
from lutsmith.data.recordings.logs import FEW_ROWS, Columns, Log, Unread
from lutsmith.data.sources import File
from lutsmith.data.tabular.roles import name_words
from lutsmith.model import Array
from lutsmith.notes import listed, note

_SENSOR = re.compile(r"acc|accel\w*|gyr\w*|mag|magnet\w*|gravity|orientation|baro\w*|compass|location|gps")
_VARIETIES = ("linear", "total", "raw", "uncalibrated")
_COMMON = 0.5  # of the takes, that a sensor must be in
_SLOW = 0.2  # of the fastest sensor's rate
_JUDGED_TAKES = 20


def _names_sensor(name: str) -> bool:
    return any(map(_SENSOR.fullmatch, name_words(name)))


def sensor_of(file: File) -> str:
    """`Gyroscope` in `Gyroscope.csv`, and `gyro` in `take3_gyro.csv`."""
    words = re.findall(r"[^\W_]+", file.path.stem)
    if any(map(_names_sensor, words)):
        return " ".join(word for word in words if _names_sensor(word) or word.lower() in _VARIETIES)
    return " ".join(word for word in words if not re.search(r"\d", word))


def _takes(logs: Sequence[Log]) -> list[dict[str, Log]]:
    """Logs that could be one take: in one folder, and with names that differ only in the sensor."""
    found: dict[object, dict[str, Log]] = defaultdict(dict)
    for log in logs:
        file, sensor = log.file, sensor_of(log.file)
        rest = tuple(word for word in re.findall(r"[^\W_]+", file.path.stem) if word not in sensor.split())
        found[file.path.parent, rest][sensor] = log
    return list(found.values())


def find_sensors(logs: Sequence[Log], dropped: Sequence[str]) -> tuple[str, ...]:
    """The sensors to join, if each take has several.

    Files such as `anna.csv` and `bo.csv` are takes of their own, unless they have other columns, or cover one time.
    """
    if all(log.file.path.stem.isdecimal() for log in logs):
        return ()
    takes = _takes([log for log in logs if len(log) > FEW_ROWS])
    counts = Counter(sensor for take in takes for sensor in take)
    common = sorted(sensor for sensor, count in counts.items() if count > _COMMON * len(takes))
    if len(common) < 2 or not all(map(_are_sensors, (take for take in takes[:_JUDGED_TAKES] if len(take) > 1))):
        return ()
    rates = {name: np.median([len(take[name]) for take in takes if name in take]) for name in common}
    wanted = [name for name in common if name.casefold() not in map(str.casefold, dropped)]
    kept = tuple(name for name in wanted if rates[name] >= _SLOW * max(rates[each] for each in wanted))
    unused = sorted(set(counts) - set(kept) - (set(common) - set(wanted)))
    note(f"each take has a file for each sensor, so {listed(kept)} are joined on time; --drop leaves one out")
    if unused:
        note(f"left out {listed(unused)}, which few takes have or which is much slower than the other sensors")
    return kept


def _are_sensors(take: dict[str, Log]) -> bool:
    logs = list(take.values())
    if any(map(_names_sensor, take)):
        return True
    names = [set(map(name_key, log.columns.names)) for log in logs if log.columns.has_header]
    if len(names) == len(logs) and all(2 * len(one & other) <= len(one) for one, other in combinations(names, 2)):
        return True
    spans = [times[[0, -1]] for log in logs if (times := _seconds(log)) is not None and epoch_unit(times[0])]
    return len(spans) == len(logs) and max(span[0] for span in spans) < min(span[1] for span in spans)


def _clocks(log: Log) -> list[int]:
    columns = log.columns
    return [*columns.stamps, *(at for at in columns.numeric if is_clock(columns.heading(at), [log.values[at, :5000]]))]


def _seconds(log: Log, clocks: list[int] | None = None) -> Array | None:
    """By its first clock, in seconds if the unit shows."""
    for at in (_clocks(log) if clocks is None else clocks)[:1]:
        return log.values[at] * (unit_in(log, at) or 1)
    return None


class Joiner:
    def __init__(self, sensors: tuple[str, ...]) -> None:
        self._sensors = sensors
        self._known_clocks: dict[tuple[str, ...], list[int]] = {}
        self._columns: dict[tuple[str, ...], Columns] = {}

    def joined(self, logs: Sequence[Log]) -> list[Log | Unread]:
        takes = (take for take in _takes(logs) if take.keys() & self._sensors)
        return list(map(self._take, takes))

    def _take(self, take: dict[str, Log]) -> Log | Unread:
        file = next(take[name].file for name in self._sensors if name in take)
        if lacking := [name for name in self._sensors if name not in take]:
            return Unread(file, f"has no file of {listed(lacking)} beside it", is_damaged=True)
        logs = [take[name] for name in self._sensors]
        for log in logs:
            if log.columns.names not in self._known_clocks:
                self._known_clocks[log.columns.names] = _clocks(log)
        clocks = [self._known_clocks[log.columns.names] for log in logs]
        times = [each for log, own in zip(logs, clocks, strict=True) if (each := _seconds(log, own)) is not None]
        if len(times) < len(logs):
            if len(set(map(len, logs))) > 1:
                return Unread(file, "and the other sensors' files differ in length, and have no clock", is_damaged=True)
            times = [np.arange(len(logs[0]), dtype=np.float64)] * len(logs)
        # The slowest sensor sets the times, so that no reading is made up.
        slowest = int(np.argmax([timing(each).period or 0 for each in times]))
        rows = np.flatnonzero(np.logical_and.reduce([_covers(each, times[slowest]) for each in times]))
        if len(rows) < 2:
            return Unread(file, "shares no time with the other sensors' files", is_damaged=True)
        base, names, values = logs[slowest], list[str](), list[Array]()
        for at in clocks[slowest][:1]:
            names, values = ["time (s)" if unit_in(base, at) else base.columns.names[at]], [times[slowest][rows]]
        for sensor, log, own, each in zip(self._sensors, logs, clocks, times, strict=True):
            nearest = _nearest(each, times[slowest][rows]) if each is not times[slowest] else rows
            for at in (at for at in log.columns.numeric if at not in own):
                names.append(f"{sensor} {log.columns.names[at].removeprefix(f'{sensor} ')}")
                values.append(log.values[at, nearest])
        columns = self._columns.setdefault(tuple(names), Columns(tuple(names), True))
        skipped, example = sum(log.skipped for log in logs), max(log.example for log in logs)
        breaks = np.flatnonzero(np.diff(rows) > 1) + 1
        return replace(Log(file, columns, np.array(values), breaks=breaks), skipped=skipped, example=example)


def _nearest(times: Array, wanted: Array) -> Array:
    """The row whose time is nearest to each."""
    order = np.argsort(times, kind="stable")
    return order[np.searchsorted((times[order[1:]] + times[order[:-1]]) / 2, wanted)]


def _covers(times: Array, wanted: Array) -> Array:
    """Whether a sensor was running at each of some times."""
    period = timing(times).period or 0
    steps = np.diff(times)
    longest = max(2 * period, np.quantile(steps, 0.98, method="lower") if len(steps) > 100 else 0)
    return np.abs(times[_nearest(times, wanted)] - wanted) <= longest
