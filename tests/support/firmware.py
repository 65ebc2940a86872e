"""Random models of the shapes that learners give, for measuring the exported C."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lutsmith.lower.mcu.flash import converts_floats
from lutsmith.model import UNWIRED, Bits, FilterBank, Firmware, Inputs, Kind, LutBank, MintermBank, WindowFrontend
from lutsmith.targets.base import Options
from lutsmith.targets.c.chips import compile_objects, sketch_size
from lutsmith.targets.c.emit import emit_c

from support.models import BANK_KINDS, changed, integer_inputs, model_of, random_model, sliding_model, spectral_model


def shaped_model(seed, family=None, *, columns=None, bits=None, classes=None, tables=None):
    """One bank over thermometers, sometimes with categories or differences. What is not given is drawn."""
    rng = np.random.default_rng(seed)
    family = family or rng.choice(BANK_KINDS, p=[0.22, 0.5, 0.08, 0.08, 0.06, 0.06])
    columns = columns or int(rng.choice([4, 14, 36, 200, 784]))
    classes = classes or int(rng.choice([2, 2, 2, 3, 4, 5, 6, 7, 8, 10, 10, 12, 16, 26, 300]))
    tables = tables or int(2 ** rng.uniform(2, 10 if "lut" in family and classes < 300 else 5))
    low, high = [(0, 255), (0, 255), (-128, 127), (0, 4095), (-3000, 3000), (0, 32767), (0, 2**25)][rng.integers(7)]
    inputs = integer_inputs((columns,), low, high)
    count = bits or int(2 ** rng.uniform(3, np.log2(min(6000, 12 * tables))))
    reach = high if rng.random() < 0.8 else low + 200
    equals = rng.random(count) < rng.choice([0, 0, 0.2])
    tests = Bits.on_columns(rng.integers(columns, size=count), rng.integers(low + 1, reach, count), equals)
    if rng.random() < 0.5:
        first = rng.integers(columns, size=count // 3 + 1)
        second = (first + rng.choice([1, 28], len(first))).clip(max=columns - 1 if columns > 99 else None) % columns
        signs = np.c_[np.ones_like(first), np.where(rng.random(len(first)) < rng.choice([0, 0.3]), 1, -1)]
        constants = rng.integers(np.where(signs[:, 1] > 0, 1, -99), rng.choice([99, 250]))
        tests = Bits.join(tests, Bits(np.c_[first, second], signs, np.zeros(len(first), bool), constants))
    bank = _bank(rng, family, len(tests), classes, tables)
    bias = rng.integers(*[(0, 1), (-40, 40), (-400, 400)][rng.integers(3)], classes)
    return model_of(inputs, tests, (bank,), bias, tuple(range(classes)))


def window_model(seed, channels=None, length=None):
    """A model of sensor windows whose inputs span the features of some random signals."""
    rng = np.random.default_rng(seed)
    channels = channels or int(rng.choice([1, 2, 3, 6]))
    length = length or int(rng.choice([2, 7, 26, 52, 64, 100, 256]))
    exponents, offsets = rng.integers(-3, 9, channels).tolist(), rng.integers(-99, 99, channels).tolist()
    names = tuple(f"axis {channel}" for channel in range(channels))
    window = WindowFrontend(channels=names, exponents=tuple(exponents), offsets=tuple(offsets), length=length, hop=1)
    if seed % 3:
        window = replace(window, single=(True,) * channels, blank=tuple(range(5, 5 + channels)))
    rows = window.statistics.evaluate(rng.normal(0, 2 ** rng.uniform(2, 11, (64, 1, 1)), (64, length, channels)))
    least, spans = rows.min(axis=0), np.ptp(rows, axis=0) + 1
    scales = np.minimum(0, rng.choice([8, 12, 30, 30]) - 1 - np.ceil(np.log2(spans))).astype(np.int32)
    low, high = np.zeros_like(spans), np.ldexp(spans, scales).astype(int) + 1
    starts = np.ldexp(least, scales).astype(int)
    if rng.random() < 0.7:
        starts, low, high = low, starts, starts + high
    if rng.random() < 0.1:
        high[0] = 2**30  # makes the conversion take 64 bits
    inputs = Inputs(np.full(len(low), Kind.REAL), scales, starts, low, high, low, low.shape, names=window.names)
    model = random_model(seed, [rng.choice(BANK_KINDS)], inputs=inputs, classes=3, tables=20)
    if rng.random() < 0.3:
        inputs = window.feature_inputs()
        model = random_model(seed, [rng.choice(BANK_KINDS)], inputs=inputs, classes=3, tables=20)
    elif rng.random() < 0.7:
        columns = rng.integers(len(inputs), size=len(model.bits))
        model = changed(model, bits=Bits.on_columns(columns, rng.integers(low + 1, high + 1)[columns]))
    return changed(model, frontend=window)


def stream_model(seed):
    """Sliding tables, from a few to as many as a learner gives, on windows of any size."""
    rng = np.random.default_rng([seed, 2])
    sizes = {"tables": int(2 ** rng.uniform(1, 9.5)), "bits": int(2 ** rng.uniform(1, 7.5 if seed % 9 else 10.5))}
    rare = [{"length": 1460}, {"channels": 24}, {"classes": 300, "tables": 20}, {"hop": 40_000}]
    return sliding_model(seed, **sizes | (rare[rng.integers(len(rare))] if rng.random() < 0.3 else {}))


def spectrum_model(seed):
    """From a few tables on a short frame to as many as a learner gives."""
    rng = np.random.default_rng([seed, 3])
    sizes = {"tables": int(2 ** rng.uniform(1, 10)), "bits": int(2 ** rng.uniform(1, 7.5))}
    return spectral_model(
        seed, frame=2 ** int(rng.integers(5, 10)), classes=int(rng.choice([2, 3, 9, 12, 21, 36])), **sizes
    )


def any_model(seed):
    """Mostly learners' shapes, and also the corners of the format, for sketches with floats and without."""
    rng, model = np.random.default_rng([seed, 1]), _any_tables(seed)
    if rng.random() < 0.4:
        return changed(model, firmware=Firmware(floats=False, labels=bool(rng.random() < 0.2)))
    if model.frontend is None and not (model.inputs.optional.any() or model.inputs.categories):
        model = changed(model, inputs=_with_scales(model.inputs, rng))
    return changed(model, labels=tuple(f"{'class' * (at % 3)}{at}" for at in range(len(model.labels))))


def _with_scales(inputs, rng):
    """The same codes, for readings of many sizes. Some are companded, and some go through a scaler."""
    count = len(inputs)

    def some(share, values, otherwise):
        return np.where(rng.random(count) < rng.choice([0, share], p=[0.6, 0.4]), values, otherwise)

    high = some(0.5, 2 * inputs.high.astype(np.int64) + 1, inputs.high).clip(max=2**31 - 1)
    precisions = some(0.2, rng.integers(7, 23, count), 0) * (rng.random() < 0.4) * (high < 2**13) * (inputs.low > -999)
    inputs = replace(
        inputs,
        kinds=Kind.REAL,
        exponents=some(1, rng.integers(-4, 20, count), inputs.exponents) + 200 * (rng.random() < 0.03),
        offsets=some(0.3, rng.integers(-99_999, 99_999, count), 0) * (precisions == 0),
        high=high,
        blank=some(1, rng.integers(inputs.low, high), inputs.blank),
        precisions=precisions,
    )
    if rng.random() < 0.9 or inputs.exponents.max() > 100:
        return inputs
    centres, gains = rng.normal(size=(2, count)).astype(np.float32)
    return replace(inputs, single=True, centres=centres, gains=gains)


def _any_tables(seed):
    if seed % 10 == 8:
        return window_model(seed)
    if seed % 10 == 6:
        return stream_model(seed)
    if seed % 10 == 9:
        model = random_model(seed, tables=[None, None, 300][seed % 3])
        return changed(model, bias=model.bias * (40_000 if seed % 7 == 0 else 1))
    if seed % 20 == 15:
        return spectrum_model(seed)
    if seed % 20 == 7:
        return _wide_model(seed)
    return shaped_model(seed)


def _wide_model(seed):
    """Thousands of columns, sums past 32 bits or scores past 16."""
    if seed % 3 == 0:
        return random_model(seed, inputs=integer_inputs((9,), -(2**31), 2**31 - 1))
    model = shaped_model(seed, columns=[None, 5000][seed % 3 - 1])
    return changed(model, bias=model.bias + 100_000 * (seed % 3 == 1))


def linked_flash(model, chip):
    """The flash that `profile` would report for the sketch, without running anything."""
    with TemporaryDirectory() as name:
        work = Path(name)
        for file, text in emit_c(model.network, Options()).items():
            (work / file).write_text(text)
        converts = converts_floats(model.network) or isinstance(model.frontend, WindowFrontend)
        objects = compile_objects(chip, [work / "model.c", *[work / "model_encode.c"] * converts], work)
        return sketch_size(chip, work, objects, model.network, "model", work)


def _bank(rng, family, bits, classes, tables):
    pins = int(rng.choice([6, 6, 6, 6, 6, 5, 4, 3, 2] if "lut" in family else [6, 12, 16, 20, 28, 40]))
    wires = rng.permutation(np.resize(rng.permutation(bits), tables * pins)).reshape(tables, pins)
    wires[-1, -1] = rng.choice([wires[-1, -1], UNWIRED])
    if "lut" in family:
        votes = np.eye(classes, dtype=int)[rng.integers(classes, size=tables)]
        if family == "shared-lut":
            low, high = [(0, 1), (0, 1), (0, 1), (-1, 1), (-2, 1), (-4, 3), (-8, 7), (-16, 15)][rng.integers(8)]
            votes = rng.integers(low, high + 1, (tables, classes))
            votes[:, 0] *= classes > 2 or rng.random() < 0.2
        return LutBank(wires, rng.random((tables, 1 << pins)) < 0.5, votes)
    if family in ("soon", "bloom"):
        length = 1 << int(rng.integers(4, 10 if classes < 300 else 6))
        hashes = rng.integers(length, size=(rng.integers(1, 5), pins))
        entries = rng.random((tables, length, classes)) < 0.6
        return FilterBank(wires, hashes, entries, "sum" if family == "soon" else "and")
    lists = [
        np.unique(rng.integers(1 << pins, size=size)) for size in rng.integers(2 ** rng.uniform(1, 8), size=tables)
    ]
    starts = np.cumsum([0, *map(len, lists)])
    entries = rng.random((starts[-1], classes)) < 0.5
    return MintermBank(wires, starts, np.concatenate(lists), entries, family == "signed-minterm")
