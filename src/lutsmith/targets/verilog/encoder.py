"""The parallel core's comparators, which turn codes into bits."""

from lutsmith.limits import MAX_PINS
from lutsmith.lower.fpga.circuit import Circuit
from lutsmith.model import UNWIRED, Inputs
from lutsmith.targets.text import quoted
from lutsmith.targets.verilog.netlist import ZERO, Net, Netlist
from lutsmith.targets.verilog.syntax import joined

Terms = tuple[tuple[int, int], ...]  # (sign, column)


def build_encoder(netlist: Netlist, inputs: Inputs, circuit: Circuit, lane: int) -> dict[int, Net]:
    """The net of each bit that a table reads, and of `UNWIRED`."""
    bits, plan, sums, nets = circuit.bits, circuit.comparators, _Sums(netlist, inputs, lane), {UNWIRED: ZERO}
    for at, bit in enumerate(circuit.wired.tolist()):
        terms = tuple(term for term in zip(bits.signs[at].tolist(), bits.columns[at].tolist(), strict=True) if term[0])
        *low, top = sums.digits(terms, int(plan.widths[at]))
        steps = []
        for place, digit in list(enumerate([*low, top ^ plan.signed[at]]))[plan.firsts[at] :]:
            is_one = plan.patterns[at] >> place & 1
            steps.append((digit ^ (not is_one), "&") if bits.equals[at] else (digit, "&" if is_one else "|"))
        note = f"bit {bit}: {_spelt(inputs, terms)} {'==' if bits.equals[at] else '>='} {bits.constants[at]}"
        nets[bit] = _ripple(netlist, f"b{bit}", steps, note) if steps else ZERO ^ (plan.patterns[at] == 0)
    return nets


class _Sums:
    """Codes and their sums as wires, each built once."""

    def __init__(self, netlist: Netlist, inputs: Inputs, lane: int) -> None:
        self.netlist, self.inputs, self.lane = netlist, inputs, lane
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


def _spelt(inputs: Inputs, terms: Terms) -> str:
    words = (f"{'+' if sign > 0 else '-'} {quoted(inputs.name(column))}" for sign, column in terms)
    return " ".join(words).removeprefix("+ ")
