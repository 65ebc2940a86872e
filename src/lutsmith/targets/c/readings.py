"""Checks of the entry points that start from readings: floats, doubles, whole numbers and windows of samples.

Each gets the user's own readings, as they are, and then made-up ones that are hard to round.
"""

import numpy as np

from lutsmith.lower.mcu.flash import sample_inputs
from lutsmith.model import SAMPLE_RANGE, Array, Inputs, Kind, WindowFrontend
from lutsmith.model.stages.window_statistics import WINDOW_FEATURES
from lutsmith.notes import listed
from lutsmith.runtime.convert import to_codes_of_readings
from lutsmith.runtime.model import Model
from lutsmith.runtime.windows import without_gaps
from lutsmith.targets.base import Given, Mismatch
from lutsmith.targets.c.emit import window_of
from lutsmith.targets.c.harness import CLASS, RequestKind, Rows, as_answers
from lutsmith.targets.c.pushes import PushChecks, samples_of
from lutsmith.targets.probes import probe_codes
from lutsmith.targets.verifier import check_answers

_MOST_CELLS = 1 << 18
_MOST_GIVEN_CELLS = 1 << 23
_MOST_PUSH_WORK = 1 << 25
_ODD_FLOATS = np.array([np.nan, np.inf, 0, 1e-45, 1.1754944e-38, 0.5, 0.7, 1.5, 2.5, 1e30, 3.4028235e38])
_FUNCTIONS: dict[RequestKind, str] = {"floats": "encode", "doubles": "encode_double", "integers": "encode_int"}


class ReadingChecks:
    """`requests` has about `count` made-up rows for each entry point, around the given codes."""

    def __init__(self, model: Model, codes: Array, count: int, given: Given | None = None) -> None:
        inputs, rng = model.inputs, np.random.default_rng(0)
        self._model, self._window = model, window_of(model.network)
        count = max(4, min(count, _MOST_CELLS // len(inputs)))
        codes = codes[rng.integers(len(codes), size=count)]
        own = np.empty((0, len(inputs))) if given is None else given.readings
        self._own = own[:: max(1, -(-own.size // _MOST_GIVEN_CELLS))].astype(np.float64)
        floats = np.concatenate([_as_floats(self._own), _hard_readings(inputs, codes, rng, np.float32)])
        self.requests: dict[RequestKind, Array] = {"floats": floats}
        if not model.network.slides:
            doubles = np.concatenate([self._own, _hard_readings(inputs, codes, rng, np.float64)])
            # Above 2^53, Python would round a whole number to a float64 before it converts it.
            integers = np.nan_to_num(doubles).clip(-(2**53), 2**53).astype(np.int64)
            integers[-4:] = np.array([[0], [-1], [2**53], [-(2**53)]])
            self.requests |= {"doubles": doubles, "integers": integers}
        if (window := self._window) and (channels := sample_inputs(model.network)):
            recordings = recordings_of(model, given)
            self._recorded = np.concatenate([np.empty((0, len(channels))), *recordings])
            samples = rng.integers(*SAMPLE_RANGE, (count, len(channels)), endpoint=True)
            made_up = _hard_readings(channels, samples, rng, np.float32)
            made_up[0] = np.nan if getattr(window, "blank", True) else 0
            self.requests["readings"] = np.concatenate([made_up, _as_floats(self._recorded)])
            # An answer takes a hop of replies and, from statistics, a pass over the whole window.
            work = window.hop * len(model.labels) + window.length * len(channels) * (not model.network.slides) // 4
            windows, most = probe_windows(model, count), max(1, _MOST_PUSH_WORK // work)
            self._pushes = PushChecks(model, window, [samples_of(model, each) for each in recordings], windows, most)
            self.requests["pushes"] = self._pushes.request
            if isinstance(window, WindowFrontend):
                self.requests["window"] = windows

    def check(self, replies: Rows, tool: str) -> tuple[str, ...]:
        """Raise `Mismatch`, or say what was checked."""
        model, own = self._model, len(self._own)
        kinds = [kind for kind in _FUNCTIONS if kind in replies]
        for kind in kinds:
            readings, found = self.requests[kind], replies[kind][:, -len(model.inputs) :]
            codes = _codes(model.inputs, readings)
            if not model.network.slides:
                _same(np.where(model.network.is_read, found, codes), codes, readings, _FUNCTIONS[kind])
            if kind != "integers" and (wrong := (replies[kind][:, CLASS] != model.compiled.winners(codes, 1)).sum()):
                raise Mismatch(
                    f"the exported code differs from the model on {wrong:,} of {len(codes):,} rows of {kind}; "
                    "delete it and export again"
                )
        yours = f", {own:,} of them yours," if own else ""
        types = "floats" if model.network.slides else "floats, doubles and integers"
        notes = [f"The entry points for {types} convert {len(codes):,} rows{yours} as Python does."]
        if self._window:
            return (*notes, *self._check_windows(replies, tool))
        exact, rounded = (_codes(model.inputs, readings) for readings in (self._own, _as_floats(self._own)))
        if changed := (model.compiled.scores(exact, 1) != model.compiled.scores(rounded, 1)).any(axis=1).sum():
            names = model.inputs.names_where(model.network.is_read & (exact != rounded).any(axis=0))
            notes.append(
                f"But a float cannot hold your readings of {listed(names)}, so {changed:,} of your rows get other "
                "scores from floats. Give those as doubles, integers or codes."
            )
        return tuple(notes)

    def _check_windows(self, replies: Rows, tool: str) -> list[str]:
        model, readings, recorded = self._model, self.requests["readings"], self._recorded
        samples = samples_of(model, readings)
        for found, function in zip(np.hsplit(replies["readings"], 2), ("sample", "sample_after"), strict=True):
            _same(found, samples, readings, function)
        if isinstance(window := self._window, WindowFrontend):
            features = window.statistics.evaluate(self.requests["window"])
            check_answers(model, [features], as_answers(replies["window"], tool))
        yours = f", {len(recorded):,} of them yours" if len(recorded) else ""
        notes = [f"So do those for samples, on {len(readings):,} readings{yours}."]
        notes.append(self._pushes.check(replies["pushes"], tool))
        if changed := (samples_of(model, recorded) != samples_of(model, _as_floats(recorded))).sum():
            notes.append(f"But a float cannot hold {changed:,} of your readings, which then give other samples.")
        return notes


def recordings_of(model: Model, given: Given | None) -> list[Array]:
    """The user's recordings or, if a signal's rows are all that there is, those end to end."""
    if given is None or len(given.recordings) or not (model.network.slides and len(given.readings)):
        return [] if given is None else list(given.recordings)
    return [given.readings[: max(1, _MOST_GIVEN_CELLS // len(model.inputs))].reshape(-1, model.inputs.shape[1])]


def probe_windows(model: Model, count: int) -> Array:
    """Samples, `[windows, length, channels]`: extremes, and signals of the sizes that the model tells apart."""
    if not isinstance(window := model.frontend, WindowFrontend):
        return probe_codes(model.network, count).reshape(-1, *model.inputs.shape)
    rng, channels = np.random.default_rng(0), len(window.channels)
    count = max(4, min(count, 4 * _MOST_CELLS // (window.length * channels)))
    shape = (count, window.length, channels)
    inputs = model.inputs
    ends = inputs.readings(np.array([inputs.low, inputs.high])).reshape(2, -1, len(WINDOW_FEATURES))
    least = ends[0, :channels, list(WINDOW_FEATURES).index("min")].clip(*SAMPLE_RANGE)
    most = ends[1, :channels, list(WINDOW_FEATURES).index("max")].clip(*SAMPLE_RANGE)
    phases = np.cumsum(rng.random(shape) * rng.random((count, 1, channels)) ** 2 * 6, axis=1)
    swing = 2.0 ** rng.uniform(-10, 0, (count, 1, 1)) * rng.uniform(0.5, 1, (count, 1, channels))
    signals = least + (most - least) * (rng.random((count, 1, channels)) + swing * np.sin(phases))
    signals[::2] *= 2.0 ** rng.uniform(-8, 0, (len(signals[::2]), 1, 1))
    signals[0], signals[1] = SAMPLE_RANGE
    signals[2] = np.resize(SAMPLE_RANGE, window.length)[:, None]
    signals[3] = rng.integers(*SAMPLE_RANGE, shape[1:])
    return signals.clip(*SAMPLE_RANGE).astype(np.int16)


def _as_floats(readings: Array) -> Array:
    with np.errstate(over="ignore"):
        return readings.astype(np.float32)


def _hard_readings(inputs: Inputs, codes: Array, rng: np.random.Generator, real: type[np.floating]) -> Array:
    """Readings on, beside and halfway between the codes, with odd values and random bit patterns among them."""
    with np.errstate(over="ignore"):
        near = inputs.readings(codes + rng.integers(-1, 2, codes.shape) / 2).astype(real)
        near = np.nextafter(near, near * rng.integers(3, size=codes.shape).astype(real).clip(0.5))
    odd = rng.choice(np.append(_ODD_FLOATS, -_ODD_FLOATS), codes.shape).astype(real)
    patterns = np.frombuffer(rng.bytes(near.nbytes), real).reshape(codes.shape).copy()
    patterns[np.isnan(patterns)] = np.nan  # NumPy warns of signalling ones
    return np.choose(rng.choice(3, codes.shape, p=[0.8, 0.1, 0.1]), [near, odd, patterns])


def _codes(inputs: Inputs, readings: Array) -> Array:
    """In C a category is a number, and any number that stands for none is an unseen one."""
    if inputs.is_signal:
        return to_codes_of_readings(inputs, without_gaps(readings.reshape(-1, *inputs.shape)).reshape(readings.shape))
    unseen = (inputs.kinds == Kind.CATEGORY) & (np.where(inputs.single, _as_floats(readings), readings) < -0.5)
    return to_codes_of_readings(inputs, np.where(unseen, inputs.high, readings))


def _same(found: Array, expected: Array, readings: Array, function: str) -> None:
    if len(wrong := np.argwhere(found != expected)):
        at = tuple(wrong[0])
        raise Mismatch(
            f"{function} turns {readings[at]} in column {at[1]} into {found[at]}, where Python gives "
            f"{expected[at]}; delete the code and export again"
        )
