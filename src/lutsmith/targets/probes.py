"""Rows of codes that are made to expose faults in exported code."""

import numpy as np

from lutsmith.model import SAMPLE_RANGE, UNWIRED, Array, Network
from lutsmith.runtime.model import Model

_MOST_CELLS = 1 << 22  # very wide models get fewer rows
_TABLES_PER_ROW = 4
_TIE_ROUNDS = 8
_KNOTS = 8


def probe_codes(network: Network, count: int, seed: int = 0) -> Array:
    """Valid codes, `[at most count, inputs]`: extremes, missing values and unseen categories, each bit's
    constant and its two neighbours, rows aimed at chosen table entries, and ties."""
    inputs, rng = network.inputs, np.random.default_rng(seed)
    count = min(count, max(64, _MOST_CELLS // len(inputs)))
    if network.slides:
        samples = (_sounds if network.spectrum else _signals)(network, count, rng)
        return _with_extremes(samples, rng).reshape(count, -1)
    ends = np.array([inputs.low, inputs.high, inputs.blank])
    extremes = np.concatenate([ends, np.choose(rng.integers(3, size=(count // 32, len(inputs))), ends)])
    neighbours = _neighbours(network, count // 2, rng)
    rest = max(2, count - len(extremes) - len(neighbours) - count // 8)
    aimed = _aimed(network, rest, rng)
    ties = _ties(network, aimed[: count // 8], rng)
    return np.concatenate([extremes, neighbours, ties, aimed])[:count].astype(inputs.code_type)


def _signals(network: Network, count: int, rng: np.random.Generator) -> Array:
    """Waves of the levels and sizes that the bits tell apart.

    Each wave ends with one running sum at a bit's constant or just below it.
    """
    bits, (length, channels) = network.sliding[0], network.inputs.shape
    sizes, is_level = bits.constants / bits.widths[bits.sums], bits.orders[bits.sums] == 0
    samples = np.empty((count, length, channels))
    for channel, typical in enumerate(network.inputs.time_step.blank):
        is_own = bits.sources[bits.sums] == channel
        levels, swings = np.append(sizes[is_own & is_level], typical), np.append(sizes[is_own & ~is_level], 8)
        phases = np.cumsum(rng.random((count, length)) * 6 * rng.random((count, 1)) ** 2, axis=1)
        swing = rng.choice(swings, (count, 1)) * 2 ** rng.uniform(-2, 4, (count, 1))
        samples[..., channel] = rng.choice(levels, (count, 1)) + swing * np.sin(phases)
    samples = samples.clip(*SAMPLE_RANGE).astype(np.int64)
    for window, bit in zip(samples, np.resize(rng.permutation(len(bits)), count), strict=True):
        index = bits.sums[bit]
        missing = bits.constants[bit] - rng.integers(2) - bits.running_sum(index, window[None])[0, -1]
        window[-1, bits.sources[index]] += missing
    return samples


def _sounds(network: Network, count: int, rng: np.random.Generator) -> Array:
    """Gliding tones and noise that swell and fade, from the faintest to clipped."""
    length, channels = network.inputs.shape
    knots = np.arange(length) * _KNOTS // length
    pitches, tones, noises = rng.random((3, count, _KNOTS, channels), np.float32)[:, :, knots]
    phases = np.cumsum(np.pi * pitches**2, axis=1)
    loudness = 2 ** rng.uniform(2, 18, (count, 1, 1))
    return loudness * (tones**4 * np.sin(phases) + noises**16 * rng.standard_normal(phases.shape, np.float32))


def _with_extremes(samples: Array, rng: np.random.Generator) -> Array:
    zigzag = np.resize(SAMPLE_RANGE, samples.shape[1])[:, None]
    extremes = (rng.choice(SAMPLE_RANGE, samples.shape[1:]), zigzag, *SAMPLE_RANGE)
    for window, extreme in zip(samples[1::2], extremes, strict=False):
        window[:] = extreme
    return samples.clip(*SAMPLE_RANGE).astype(np.int16)


def _scattered(network: Network, count: int, rng: np.random.Generator) -> Array:
    """Random codes, mostly beside their column's constants, so that every bit takes both values."""
    inputs, bits = network.inputs, network.bits
    codes = rng.integers(inputs.low, inputs.high, (count, len(inputs)), endpoint=True)
    single = np.flatnonzero(np.count_nonzero(bits.signs, axis=1) == 1)
    if len(single):
        single = single[np.argsort(bits.columns[single, 0], kind="stable")]
        tests = np.bincount(bits.columns[single, 0], minlength=len(inputs))
        picks = np.cumsum(tests) - tests + (rng.random(codes.shape) * tests).astype(np.int64)
        near = bits.constants[single].take(picks, mode="clip") - rng.integers(2, size=codes.shape)
        codes = np.where((tests > 0) & (rng.random(codes.shape) < 0.8), near, codes)
    codes = np.clip(codes, inputs.low, inputs.high)
    return np.where(inputs.optional & (rng.random(codes.shape) < 0.1), inputs.blank, codes)


def _neighbours(network: Network, most: int, rng: np.random.Generator) -> Array:
    """Three rows for each bit, with its sum one below, at and one above its constant. Bits that read
    different columns share their rows."""
    bits = network.bits
    slots, free = np.zeros(len(bits), np.int64), [0] * len(network.inputs)
    terms = np.count_nonzero(bits.signs, axis=1)
    for bit in rng.permutation(len(bits)):
        columns = bits.columns[bit, : terms[bit]].tolist()
        slots[bit] = slot = max(free[column] for column in columns)
        for column in columns:
            free[column] = slot + 1
    used = min(max(free), most // 3)
    codes, chosen = _scattered(network, 3 * used, rng), np.flatnonzero(slots < used)
    for step in range(3):
        _move_sums(network, codes, 3 * slots[chosen] + step, chosen, bits.constants[chosen] + step - 1)
    return codes


def _aimed(network: Network, count: int, rng: np.random.Generator) -> Array:
    """Rows that each spell out a tuple for a few tables. Chance alone would never match a long minterm."""
    codes = _scattered(network, count, rng)
    for index, bank in enumerate(network.banks):
        rows = np.arange(index, count, len(network.banks))
        all_tables, all_tuples = bank.listed_tuples()  # hashing spreads any rows over a filter, which lists none
        for _ in range(_TABLES_PER_ROW if len(all_tables) else 0):
            picks = np.resize(rng.permutation(len(all_tables)), len(rows))
            tables, tuples = all_tables[picks], all_tuples[picks]
            for pin, wires in enumerate(bank.wires[tables].T):
                wired = wires != UNWIRED
                _set_bits(network, codes, rows[wired], wires[wired], (tuples[wired] >> pin & 1) == 1)
    return codes


def _ties(network: Network, codes: Array, rng: np.random.Generator) -> Array:
    """Trade columns between rows wherever that narrows the gap between the two best classes."""

    compiled = Model(network).compiled

    def gaps(rows: Array) -> Array:
        return np.diff(np.sort(compiled.scores(rows.astype(network.inputs.code_type), 1))[:, -2:])

    if not len(codes):
        return codes
    best = gaps(codes)
    for attempt in range(_TIE_ROUNDS):
        if (best == 0).mean() > 0.25:
            break
        traded = np.where(rng.random(codes.shape) < 0.5 / (1 + attempt), rng.permutation(codes), codes)
        found = gaps(traded)
        codes, best = np.where(found < best, traded, codes), np.minimum(found, best)
    return codes


def _sums(network: Network, codes: Array, rows: Array, chosen: Array) -> Array:
    return (codes[rows[:, None], network.bits.columns[chosen]] * network.bits.signs[chosen]).sum(axis=1)


def _set_bits(network: Network, codes: Array, rows: Array, chosen: Array, values: Array) -> None:
    """Give one bit of each row a value, by the least change, so that earlier choices tend to survive."""
    sums, constants = _sums(network, codes, rows, chosen), network.bits.constants[chosen]
    equals = network.bits.equals[chosen]
    wrong = np.where(equals, sums == constants, sums >= constants) != values
    off = np.where(equals & (constants <= 0), constants + 1, constants - 1)
    _move_sums(network, codes, rows[wrong], chosen[wrong], np.where(values, constants, off)[wrong])


def _move_sums(network: Network, codes: Array, rows: Array, chosen: Array, goals: Array) -> None:
    """Change `codes[rows[i]]` so that the sum of bit `chosen[i]` comes as near to `goals[i]` as it can."""
    inputs, bits = network.inputs, network.bits
    for columns, signs in zip(bits.columns[chosen].T, bits.signs[chosen].T, strict=True):
        wanted = codes[rows, columns] + signs * (goals - _sums(network, codes, rows, chosen))
        valid = np.where(
            wanted == inputs.blank[columns],
            wanted,
            np.clip(wanted, inputs.low[columns], inputs.high[columns]),
        )
        codes[rows[signs != 0], columns[signs != 0]] = valid[signs != 0]
