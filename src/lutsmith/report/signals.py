"""What the report draws for a signal: the answers over time, and the patterns that the strongest tables look for."""

from typing import NamedTuple

import numpy as np

from lutsmith.model import Array, Label, Network, SlidingBits
from lutsmith.model.stages.sliding_tables import log_count
from lutsmith.runtime.timelines import Run

_PATTERNS, _EXAMPLES = 8, 5
_MOST_BITS = 1 << 25  # that are worked out to find examples
_LEAST_STEPS, _MOST_POINTS = 12, 160
_ORDERS = ("", "change", "second difference", "third difference")


class Timeline(NamedTuple):
    file: str
    label: Label
    runs: list[Run]


class Trace(NamedTuple):
    """Lines in the unit square, with `y` measured from the top. The last is the mean of all matches."""

    channel: str
    lines: list[list[tuple[float, float]]]


class Pattern(NamedTuple):
    favours: Label
    conditions: list[str]
    span: tuple[int, int]
    steps: int  # that the traces cover
    traces: list[Trace]


def strongest_patterns(network: Network, codes: Array) -> list[Pattern]:
    """Of the tables that move the scores of these rows most."""
    (bits, tables), inputs = network.sliding, network.inputs
    codes = codes[:: -(-len(codes) * bits.length * len(bits) // _MOST_BITS)]
    values, readings = bits.evaluate(codes), inputs.readings(codes).reshape(-1, *inputs.shape)
    matches = [tables.matches(table, values) for table in range(len(tables.wires))]
    strengths = np.array([log_count(found.sum(axis=1)).std() for found in matches]) * np.ptp(tables.weights, axis=1)
    patterns = []
    for table in np.argsort(-strengths, kind="stable")[: min(_PATTERNS, np.count_nonzero(strengths))]:
        wired = tables.is_wired[table]
        wires, delays, wanted = (of[table, wired] for of in (tables.wires, tables.delays, tables.patterns))
        sums, (start, stop) = bits.sums[wires], tables.spans[table].tolist()
        steps = min(bits.length, max(_LEAST_STEPS, int((bits.reaches[sums] + delays).max()) + 1))
        rows, places = (found[:: -(-len(found) // 1000)] for found in np.nonzero(matches[table]))
        stretches = readings[rows[:, None], (start + places[:, None] + np.arange(1 - steps, 1)).clip(0)]
        channels = np.unique([bits.sources[sums], bits.subtrahends[sums]])
        traces = [Trace(network.signal.channels[at], _lines(stretches[..., at])) for at in channels]
        conditions = [_condition(network, bits, *pin) for pin in zip(wires, delays, wanted, strict=True)]
        favours = network.head.labels[tables.votes[table].argmax()]
        patterns.append(Pattern(favours, conditions, (start, stop), steps, traces))
    return patterns


def _lines(stretches: Array) -> list[list[tuple[float, float]]]:
    shown = np.vstack([stretches[:: -(-len(stretches) // _EXAMPLES)], stretches.mean(axis=0)])
    shown = shown[:, :: -(-shown.shape[1] // _MOST_POINTS)]
    heights = (shown.max() - shown) / np.ptp(shown) if np.ptp(shown) else 0 * shown + 0.5
    return [list(zip(np.linspace(0, 1, len(line)).tolist(), line.tolist(), strict=True)) for line in heights]


def _condition(network: Network, bits: SlidingBits, wire: int, delay: int, is_high: bool) -> str:
    """Such as `the mean of 8 of the size of the change in x over 2 steps is at least 0.5`, in the readings' units."""
    at, names, samples = bits.sums[wire], network.signal.channels, network.inputs.time_step
    source, other, order, width = bits.sources[at], bits.subtrahends[at], bits.orders[at], int(bits.widths[at])
    level, unit = bits.constants[wire] / width, 2.0 ** -int(samples.exponents[source])
    if source != other:  # two channels may have different scales, so this is in samples
        what, limit = f"the sample of {names[source]} less that of {names[other]}", level
    elif order:
        what, limit = f"the {_ORDERS[order]} of {names[source]} at a lag of {bits.lags[at]}", level * unit
    else:
        what, limit = names[source], (level + samples.offsets[source]) * unit
    what = f"the size of {what}" if bits.rectified[at] else what
    what += f", averaged over {width} steps," * (width > 1)
    return f"{what} is {'at least' if is_high else 'under'} {limit:.4g}" + f", {delay} steps before" * bool(delay)
