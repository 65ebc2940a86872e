"""Random models that cover the whole format, including corners that no learner produces."""

from dataclasses import replace

import numpy as np

from lutsmith.model import (
    SAMPLE_RANGE,
    UNWIRED,
    Bits,
    ClassHead,
    FilterBank,
    Inputs,
    Kind,
    LutBank,
    MintermBank,
    Network,
    Projections,
    SignalFrontend,
    SlidingBits,
    SlidingTables,
    SoundFrontend,
    Spectrum,
    WordHead,
)
from lutsmith.model.axes import usual_axes
from lutsmith.runtime.model import Model

BANK_KINDS = ("lut", "shared-lut", "soon", "bloom", "minterm", "signed-minterm")


def integer_inputs(shape, low, high):
    """Unnamed integer columns that share one range, such as the pixels of an image."""
    return Inputs(0, 0, 0, low, high, min(max(0, low), high), shape, axes=usual_axes(shape))


def model_of(inputs, bits, banks, bias, labels, logit_scale=1.0, **others):
    return Model(Network(inputs, (bits, *banks), ClassHead(bias, labels, logit_scale), **others))


def changed(model, **parts):
    """The model with some of the arguments of `model_of` replaced."""
    kept = {name: getattr(model, name) for name in ("inputs", "bits", "bias", "labels", "frontend", "training")}
    kept["banks"] = model.network.stages[1:]
    if model.network.spectrum:
        head = replace(model.network.head, **{name: parts.pop(name) for name in {"bias", "labels"} & parts.keys()})
        return Model(replace(model.network, head=head, **parts))
    return model_of(
        **kept | {"logit_scale": model.network.head.logit_scale, "firmware": model.network.firmware} | parts
    )


def random_model(seed, kinds=None, *, columns=None, classes=None, tables=None, inputs=None):
    """A model with one bank of each of `kinds`. Whatever is not given is drawn from the seed."""
    rng = np.random.default_rng(seed)
    inputs = inputs or random_inputs(rng, columns or int(rng.integers(1, 14)))
    bits = random_bits(rng, inputs, int(rng.integers(1, 40)) + (tables or 0))
    classes = classes or int(rng.choice([2, 3, 5, 10, 17]))
    if kinds is None:
        kinds = rng.choice(BANK_KINDS, rng.integers(1, 4))
    banks = tuple(random_bank(rng, kind, len(bits), classes, tables or int(rng.integers(1, 12))) for kind in kinds)
    return model_of(inputs, bits, banks, rng.integers(-2, 3, classes), tuple(range(classes)))


def random_codes(inputs, count, seed=0):
    """Valid codes, with the ends of each range and missing values well represented."""
    rng = np.random.default_rng(seed)
    shape = (count, len(inputs))
    anywhere = rng.integers(inputs.low, inputs.high, shape, endpoint=True)
    choices = [anywhere, inputs.low, inputs.high, inputs.blank]
    return np.choose(rng.choice(4, shape, p=[0.7, 0.1, 0.1, 0.1]), choices).astype(inputs.code_type)


def random_inputs(rng, count):
    widest = int(rng.choice([7, 14, 30]))
    columns, categories = [], {}
    for column in range(count):
        kind = rng.choice(list(Kind), p=[0.4, 0.4, 0.2])
        optional = rng.random() < 0.3
        if kind == Kind.CATEGORY:
            size = int(rng.integers(1, 7))
            categories[column] = tuple(f"kind {index}" for index in range(size))
            columns.append((kind, 0, 0, 0, size, size + optional))
            continue
        span = 1 << int(rng.integers(1, widest + 1))
        low = -int(rng.integers(span)) if widest > 7 and rng.random() < 0.4 else 0
        high = span - 1 if rng.random() < 0.5 else int(rng.integers(1, span))
        blank = rng.choice([low - 1, high + 1]) if optional else rng.integers(low, high + 1)
        exponent = rng.integers(-12, 30) if kind == Kind.REAL else 0
        offset = rng.integers(-(10**6), 10**6) if rng.random() < 0.2 else 0
        columns.append((kind, exponent, offset, low, high, blank))
    names = tuple(f"column {index}" for index in range(count)) if rng.random() < 0.5 else None
    inputs = Inputs(*np.array(columns).T, shape=(count,), names=names, categories=categories)
    extra = np.random.default_rng(inputs.high.tolist())
    may_compand = (inputs.kinds == Kind.REAL) & (inputs.offsets == 0) & (extra.random(count) < 0.3)
    precisions = may_compand * np.clip(inputs.widths - extra.integers(1, 6, count), 1, 22) * (inputs.widths < 26)
    return replace(inputs, single=(extra.random(count) < 0.6) & (inputs.widths < 22), precisions=precisions)


def random_bits(rng, inputs, count):
    terms = int(rng.choice([1, 1, 2, 4]))
    signs = rng.choice([-1, 1], (count, terms)) * (np.arange(terms) < rng.integers(1, terms + 1, (count, 1)))
    signs[:, 0] = 1
    columns = rng.integers(len(inputs), size=(count, terms)) * (signs != 0)
    equals = (rng.random(count) < 0.25) & (np.count_nonzero(signs, axis=1) == 1)
    least, most = Bits(columns, signs, equals, np.zeros(count, int)).sum_range(inputs.codes)
    constants = rng.integers(least, most + ~equals, endpoint=True)
    is_missing = equals & (rng.random(count) < 0.5)
    return Bits(columns, signs, equals, np.where(is_missing, inputs.blank[columns[:, 0]], constants))


def random_bank(rng, kind, bit_count, classes, tables):
    pins = int(rng.choice([1, 3, 5, 6, 6, 6] if "lut" in kind else [1, 4, 8, 13, 16, 33, 64]))
    wires = np.where(rng.random((tables, pins)) < 0.05, UNWIRED, rng.integers(bit_count, size=(tables, pins)))
    if "lut" in kind:
        entries = rng.random((tables, 1 << pins)) < rng.choice([0, 0.5, 1], (tables, 1), p=[0.05, 0.9, 0.05])
        if kind == "lut":
            return LutBank(wires, entries, np.eye(classes, dtype=np.int8)[rng.integers(classes, size=tables)])
        low, high = [(-1, 1), (0, 3), (-2, 1), (-7, 7), (-128, 127)][rng.integers(5)]
        votes = rng.integers(low, high + 1, (tables, classes)) * (rng.random((tables, classes)) < 0.6)
        return LutBank(wires, entries, votes)
    if kind in ("soon", "bloom"):
        length = 1 << int(rng.integers(1, 10))
        hashes = rng.integers(length, size=(rng.integers(1, 5), pins))
        entries = rng.random((tables, length, classes)) < 0.6
        return FilterBank(wires, hashes, entries, "sum" if kind == "soon" else "and")
    # Minterms drawn from few distinct bits, so that wide tuples are matched too.
    wires = np.where(wires == UNWIRED, UNWIRED, rng.permutation(np.resize(np.arange(bit_count), 99))[wires % 5])
    lists = []
    for table in wires:
        patterns = rng.integers(2, size=(rng.integers(12), bit_count), dtype=np.uint64)
        on_pins = np.where(table == UNWIRED, np.uint64(0), patterns[:, table])
        lists.append(np.unique((on_pins << np.arange(pins, dtype=np.uint64)).sum(axis=1, dtype=np.uint64)))
    starts = np.cumsum([0, *map(len, lists)])
    entries = rng.random((starts[-1], classes)) < 0.5
    return MintermBank(wires, starts, np.concatenate(lists), entries, kind == "signed-minterm")


def sliding_model(seed, *, length=None, channels=None, hop=None, classes=None, tables=None, bits=None, rate=None):
    """Sliding tables whose constants lie among the sums of `random_signals`. Whatever is not given is drawn."""
    rng = np.random.default_rng(seed)
    length = length or int(rng.choice([2, 9, 31, 32, 33, 64, 100, 128, 300]))
    channels, classes = channels or int(rng.choice([1, 1, 2, 3, 6])), classes or int(rng.choice([2, 3, 4, 7, 12]))
    hop = hop or max(1, int(length * rng.choice([0.1, 0.25, 0.5, 0.7, 1, 1, 1.6])))
    tables, bits = tables or int(2 ** rng.uniform(0, 5.5)), bits or int(2 ** rng.uniform(0, 5))
    compare = _sliding_bits(rng, length, channels, bits)
    bank = _sliding_tables(rng, compare.reaches[compare.sums], length, tables, classes)
    exponents, offsets, blank = rng.integers((-3, -99, -9), (9, 99, 9), (channels, 3)).T * (rng.random((3, 1)) < 0.7)
    inputs = Inputs(Kind.REAL, exponents, offsets, *SAMPLE_RANGE, blank, (channels,), single=True).over_time(length)
    frontend = SignalFrontend(channels=tuple(f"axis {at}" for at in range(channels)), length=length, hop=hop, rate=rate)
    head = ClassHead(rng.integers(2 ** rng.uniform(0, 26), size=classes), tuple(range(classes)))
    return Model(Network(inputs, (compare, bank), head, frontend))


def spectral_model(seed, *, words=None, frame=None, frames=None, channels=None, classes=None, tables=None, bits=None):
    """A spectrum whose projections' constants lie among their sums on `random_signals`."""
    rng = np.random.default_rng(seed)
    words = rng.random() < 0.4 if words is None else words
    frame, frames = frame or int(rng.choice([32, 32, 64, 128])), frames or int(rng.choice([1, 5, 32, 34, 35, 64]))
    channels, classes = 1 if words else channels or int(rng.choice([1, 3])), classes or int(rng.choice([2, 3, 8]))
    frames = min(frames, 16_000 // (frame + 9))
    step = int(rng.integers(frame // 4, frame + 9)) if frames > 1 else frame // 2
    length = frame + (frames - 1) * step + int(rng.integers(step) * (rng.random() < 0.5))
    overlaps = words or (frames > 1 and rng.random() < 0.4)
    hop = step * int(rng.integers(1, frames // 2 + 2)) if overlaps else length + int(rng.choice([0, 7]))
    level = {"floor": int(rng.integers(30, 120)), "decay": int(rng.integers(40)), "depth": int(rng.integers(40, 99))}
    corners = 2 * int(rng.integers(2 + frame // 128, 8 + frame // 64))
    edges = (
        np.geomspace(rng.integers(1, 3), frame // 2, corners) if frame < 128 else np.linspace(1, frame // 2, corners)
    )
    edges = np.maximum(edges.round().astype(int), np.arange(corners) + round(edges[0]))
    spectrum = Spectrum(length, channels, frame, step, edges, **level if words or (not overlaps and seed % 2) else {})
    taps, bits = int(rng.integers(1, min(frames, 4) + 1)), bits or int(2 ** rng.uniform(0, 5))
    weights = rng.integers(-8, 8, (bits, taps * spectrum.width))
    values = spectrum.evaluate(random_signals(bits, length, channels, seed))[:, -weights.shape[1] :]
    projections = Projections(frames, taps, weights, (values * weights).sum(axis=1))
    bank = _sliding_tables(rng, np.full(bits, taps - 1), frames, tables or int(2 ** rng.uniform(0, 5.5)), classes)
    inputs = Inputs(Kind.REAL, 0, 0, *SAMPLE_RANGE, 0, (channels,), single=True).over_time(length)
    names, bias = tuple(f"axis {at}" for at in range(channels)), rng.integers(999, size=classes)
    head, frontend = ClassHead(bias, tuple(range(classes))), SignalFrontend(channels=names, length=length, hop=hop)
    if words:
        labels, unreported = tuple(f"word {at}" for at in range(classes)), (classes - 1, 0)[: 1 + (classes > 3)]
        head = WordHead(
            bias,
            labels,
            1.0,
            unreported,
            int(2 ** rng.uniform(0, 14)),
            *rng.integers(4, size=2).tolist(),
        )
        frontend = SoundFrontend(channels=names, length=length, hop=hop, longest_clip=length, unreported=labels[-1:])
    return Model(Network(inputs, (spectrum, projections, bank), head, frontend))


def _sliding_tables(rng, reaches, length, tables, classes):
    """For bits that reach back so far."""
    pins = 3
    is_wired = np.arange(pins) < rng.integers(1, pins + 1, (tables, 1))
    wires = rng.integers(len(reaches), size=(tables, pins))
    reaches = reaches[wires]
    delays = rng.integers(np.minimum(32, length - reaches)) * is_wired * (rng.random(wires.shape) < 0.6)
    firsts = ((reaches + delays) * is_wired).max(axis=1)
    starts = np.where(rng.random(tables) < 0.6, firsts, rng.integers(firsts, length))
    stops = np.where(rng.random(tables) < 0.6, length, rng.integers(starts, length) + 1)
    votes, shifts = rng.integers(-8, 8, (tables, classes)), rng.integers(8 if tables < 999 else 5, size=tables)
    patterns, spans = rng.random(wires.shape) < 0.5, np.c_[starts, stops]
    return SlidingTables(np.where(is_wired, wires, UNWIRED), delays, patterns, spans, votes, shifts)


def random_signals(count, length, channels, seed=0):
    """Samples of many sizes. The smallest often meet a constant exactly, and the largest saturate."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 1, 30, 1000, 40_000], (count, 1, 1))
    return (sizes * rng.normal(size=(count, length, channels))).clip(*SAMPLE_RANGE).astype(np.int16)


def _sliding_bits(rng, length, channels, count):
    sums = np.cumsum(rng.random(count) < 0.5)
    sums -= sums[0]
    size = sums[-1] + 1
    sources, orders = rng.integers(channels, size=size), rng.integers(min(4, length), size=size)
    subtrahends = np.where((orders == 1) & (rng.random(size) < 0.4), rng.integers(channels, size=size), sources)
    lags = ((length - 1) // orders.clip(1) + 1) ** rng.random(size) // 1 * (rng.random(size) < 0.9)
    widths = np.minimum((length - orders * lags + 1) ** rng.random(size) // 1, 4096) ** (rng.random(size) < 0.7)
    shape = orders, lags.astype(int), rng.random(size) < 0.4, widths.astype(int)
    bits = SlidingBits(length, channels, sources, subtrahends, *shape, sums, np.zeros(count, int))
    signals = random_signals(8, length, channels, rng)
    return replace(bits, constants=[rng.choice(bits.running_sum(index, signals).ravel()) for index in sums])
