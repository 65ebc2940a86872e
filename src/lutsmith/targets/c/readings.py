"""Checks of the entry points that start from readings: floats, whole numbers and windows of samples."""

import numpy as np

from lutsmith.model.arrays import Array
from lutsmith.model.convert import from_codes, to_codes
from lutsmith.model.core import Model
from lutsmith.model.frontend import SAMPLE_RANGE, WINDOW_FEATURES, WindowFrontend
from lutsmith.model.inputs import Inputs, Kind
from lutsmith.model.windows import to_samples, window_features
from lutsmith.targets.base import Mismatch
from lutsmith.targets.c.emit import sample_inputs, window_of
from lutsmith.targets.c.harness import CLASS, RequestKind, Rows, as_answers
from lutsmith.targets.verifier import check_answers

_MOST_CELLS = 1 << 18
_ODD_FLOATS = np.array([np.nan, np.inf, 0, 1e-45, 1.1754944e-38, 0.5, 0.7, 1.5, 2.5, 1e30, 3.4028235e38])


def reading_requests(model: Model, codes: Array, count: int) -> Rows:
    """About `count` rows for each entry point, made around the given codes."""
    rng = np.random.default_rng(0)
    count = max(4, min(count, _MOST_CELLS // len(model.inputs)))
    codes = codes[rng.integers(len(codes), size=count)]
    floats = _floats(model.inputs, codes, rng)
    # Above 2^53, Python would round a whole number to a float64 before it converts it.
    whole = np.nan_to_num(_values(model.inputs, codes)).clip(-(2**53) + 2, 2**53 - 2).astype(np.int64)
    integers = whole + rng.integers(-1, 2, codes.shape)
    integers[:4] = np.array([[0], [-1], [2**53], [-(2**53)]])
    requests: dict[RequestKind, Array] = {"floats": floats, "integers": integers}
    if window := window_of(model):
        requests["window"] = probe_windows(model, window, count)
        samples = rng.integers(*SAMPLE_RANGE, (count, len(window.channels)), endpoint=True)
        requests["readings"] = _floats(sample_inputs(window), samples, rng)
    return requests


def check_readings(model: Model, requests: Rows, replies: Rows, tool: str) -> tuple[str, ...]:
    """Raise `Mismatch`, or say what was checked."""
    rows = _as_rows(model.inputs, requests["floats"])
    _same(replies["floats"][:, 1:], to_codes(model.inputs, rows), requests["floats"], "encode")
    if wrong := np.count_nonzero(replies["floats"][:, CLASS] != model.winners(rows)):
        raise Mismatch(
            f"the exported code differs from the model on {wrong:,} of {len(rows):,} rows of floats; "
            "delete it and export again"
        )
    codes = to_codes(model.inputs, _as_rows(model.inputs, requests["integers"]))
    _same(replies["integers"], codes, requests["integers"], "encode_int")
    notes = [f"The float and integer entry points convert {len(rows):,} rows each as Python does."]
    if window := window_of(model):
        readings = requests["readings"]
        samples = np.where(np.isnan(readings), 0, to_samples(window, np.where(np.isnan(readings), 0, readings)))
        _same(replies["readings"], samples, readings, "sample")
        check_answers(model, [window_features(window, requests["window"])], as_answers(replies["window"], tool))
        notes.append(f"The window entry point gives the model's scores for {len(replies['window']):,} windows.")
    return tuple(notes)


def probe_windows(model: Model, window: WindowFrontend, count: int) -> Array:
    """Samples, `[windows, length, channels]`: extremes, and signals of the sizes that the model has seen."""
    rng, channels = np.random.default_rng(0), len(window.channels)
    count = max(4, min(count, 4 * _MOST_CELLS // (window.length * channels)))
    shape = (count, window.length, channels)
    inputs = model.inputs
    ends = _values(inputs, np.array([inputs.low, inputs.high])).reshape(2, -1, len(WINDOW_FEATURES))
    least = ends[0, :channels, list(WINDOW_FEATURES).index("min")].clip(*SAMPLE_RANGE)
    most = ends[1, :channels, list(WINDOW_FEATURES).index("max")].clip(*SAMPLE_RANGE)
    phases = np.cumsum(rng.random(shape) * rng.random((count, 1, channels)) ** 2 * 6, axis=1)
    swing = 2.0 ** rng.uniform(-10, 0, (count, 1, 1)) * rng.uniform(0.5, 1, (count, 1, channels))
    signals = least + (most - least) * (rng.random((count, 1, channels)) + swing * np.sin(phases))
    signals[0], signals[1] = SAMPLE_RANGE
    signals[2] = np.resize(SAMPLE_RANGE, window.length)[:, None]
    signals[3] = rng.integers(*SAMPLE_RANGE, shape[1:])
    return signals.clip(*SAMPLE_RANGE).astype(np.int16)


def _values(inputs: Inputs, codes: Array) -> Array:
    return np.ldexp((codes + inputs.offsets).astype(np.float64), -inputs.exponents.astype(np.int32))


def _floats(inputs: Inputs, codes: Array, rng: np.random.Generator) -> Array:
    """Floats on, beside and halfway between the codes, with odd values and random bit patterns among them."""
    with np.errstate(over="ignore"):
        floats = _values(inputs, codes + rng.integers(-1, 2, codes.shape) / 2).astype(np.float32)
        floats = np.nextafter(floats, floats * rng.integers(3, size=codes.shape).astype(np.float32).clip(0.5))
    odd = rng.choice(np.append(_ODD_FLOATS, -_ODD_FLOATS), codes.shape).astype(np.float32)
    patterns = rng.integers(2**32, size=codes.shape, dtype=np.uint32).view(np.float32)
    patterns[np.isnan(patterns)] = np.nan  # NumPy warns of signalling ones
    return np.choose(rng.choice(3, codes.shape, p=[0.8, 0.1, 0.1]), [floats, odd, patterns])


def _as_rows(inputs: Inputs, readings: Array) -> Array:
    """The readings as Python takes them, which is with the names of categories in place of their numbers."""
    if not inputs.categories:
        return readings
    numbers = np.rint(readings.astype(np.float64))
    codes = np.where((numbers >= 0) & (numbers < inputs.high), numbers, inputs.high)
    named = from_codes(inputs, np.where(np.isnan(numbers), inputs.blank, codes).astype(np.int64))
    return np.where(inputs.kinds == Kind.CATEGORY, named, readings.astype(np.float64))


def _same(found: Array, expected: Array, readings: Array, function: str) -> None:
    if len(wrong := np.argwhere(found != expected)):
        at = tuple(wrong[0])
        raise Mismatch(
            f"{function} turns {readings[at]} in column {at[1]} into {found[at]}, where Python gives "
            f"{expected[at]}; delete the code and export again"
        )
