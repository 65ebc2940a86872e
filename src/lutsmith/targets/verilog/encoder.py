"""The parallel core's comparators, which turn codes into bits."""

import numpy as np

from lutsmith.limits import MAX_PINS
from lutsmith.model.area import sum_formats, wired_bits
from lutsmith.model.banks import UNWIRED
from lutsmith.model.core import Model
from lutsmith.targets.text import quoted
from lutsmith.targets.verilog.netlist import ONE, ZERO, Net, Netlist
from lutsmith.targets.verilog.syntax import joined

Terms = tuple[tuple[int, int], ...]  # (sign, column)


def build_encoder(netlist: Netlist, model: Model, lane: int) -> dict[int, Net]:
    """The net of each bit that a table reads, and of `UNWIRED`."""
    bits, sums = model.bits, _Sums(netlist, model, lane)
    widths, signed = sum_formats(model.inputs, bits)
    nets = {UNWIRED: ZERO}
    for bit in wired_bits(model).tolist():
        terms = bit_terms(model, bit)
        width, constant = int(widths[bit]), int(bits.constants[bit])
        digits = sums.digits(terms, width)
        note = f"bit {bit}: {_spelt(model, terms)} {'==' if bits.equals[bit] else '>='} {constant}"
        if bits.equals[bit]:
            steps = [(digit ^ (~constant >> place & 1), "&") for place, digit in enumerate(digits)]
            nets[bit] = _ripple(netlist, f"b{bit}", steps, note)
        elif signed[bit]:  # with its sign inverted, a two's complement number sorts like an unsigned one
            raised = constant + (1 << width - 1)
            nets[bit] = _at_least(netlist, f"b{bit}", [*digits[:-1], ~digits[-1]], raised, note)
        else:
            nets[bit] = _at_least(netlist, f"b{bit}", digits, constant, note)
    return nets


def bit_terms(model: Model, bit: int) -> Terms:
    signs = model.bits.signs[bit]
    count = np.count_nonzero(signs)
    return tuple(zip(signs[:count].tolist(), model.bits.columns[bit, :count].tolist(), strict=True))


class _Sums:
    """Codes and their sums as wires, each built once."""

    def __init__(self, netlist: Netlist, model: Model, lane: int) -> None:
        self.netlist, self.inputs, self.lane = netlist, model.inputs, lane
        self.built: dict[tuple[Terms, int], list[Net]] = {}

    def digits(self, terms: Terms, width: int) -> list[Net]:
        """The sum modulo `2**width`, least significant first."""
        if (terms, width) not in self.built:
            self.built[terms, width] = self._build(terms, width)
        return self.built[terms, width]

    def _build(self, terms: Terms, width: int) -> list[Net]:
        sign, column = terms[-1]
        own = range(min(width, self.inputs.widths[column]))
        code = [self.netlist.tap(f"x{column}_{place}", column * self.lane + place) for place in own]
        code += [code[-1] if self.inputs.lowest[column] < 0 else ZERO] * (width - len(code))
        if len(terms) == 1:
            return code
        rest = self.digits(terms[:-1], width)
        names = [f"sum{len(self.built)}_{place}" for place in range(width)]
        text = f"assign {joined(names)}\n        = {joined(rest)} {'+' if sign > 0 else '-'} {joined(code)};"
        return self.netlist.statement(text, rest + code, names, kind="_sums")


def _at_least(netlist: Netlist, name: str, digits: list[Net], constant: int, note: str) -> Net:
    if constant == 0 or constant >> len(digits):
        return ZERO if constant else ONE
    steps = [(digit, "&" if constant >> place & 1 else "|") for place, digit in enumerate(digits)]
    return _ripple(netlist, name, steps[(constant & -constant).bit_length() - 1 :], note)


def _ripple(netlist: Netlist, name: str, steps: list[tuple[Net, str]], note: str) -> Net:
    """Start from the first net, and combine each later one with the result so far by its operator."""
    result = steps[0][0]
    for start in range(1, len(steps), MAX_PINS - 1):
        group = steps[start : start + MAX_PINS - 1]
        expression, outermost = str(result), group[0][1]
        for net, operator in group:
            inner = expression if operator == outermost else f"({expression})"
            expression, outermost = f"{net} {operator} {inner}", operator
        reads = [result, *(net for net, _ in group)]
        if start + len(group) == len(steps):
            return netlist.gate(name, expression, reads, note)
        result = netlist.gate(f"{name}_{start + len(group)}", expression, reads)
    return result


def _spelt(model: Model, terms: Terms) -> str:
    words = (f"{'+' if sign > 0 else '-'} {quoted(model.inputs.name(column))}" for sign, column in terms)
    return " ".join(words).removeprefix("+ ")
