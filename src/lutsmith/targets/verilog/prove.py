"""Proving that the parallel core, as it is on disk, equals a model for every valid row.

No SAT solver can compare two differently built sums of fifty bits, so the proof goes stage by stage:

1. Every path crosses the same number of registers, so they can be left out (`wiring`).
2. By SAT, each table's wire equals the model's table as a function of the codes, encoder included.
3. By SAT, each kind of counter outputs the weighted sum of its inputs. Substituting those sums, from the
   scores backwards, turns each score into a linear form in the tables' wires, which must be the model's.
4. By SAT, whatever the scores are, the class is the first with the highest one.
"""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from lutsmith.errors import LutsmithError
from lutsmith.model import Network
from lutsmith.targets.verilog.design import Design
from lutsmith.targets.verilog.layout import Layout
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.reference import Table, reference_bits, reference_tables
from lutsmith.targets.verilog.wiring import Bit, Part, Wiring, unproved
from lutsmith.targets.verilog.yosys import run_yosys, working_copy, yosys_name

_TIMEOUT = 900
_WIRES_PER_CALL = 20

Form = defaultdict[Bit, Counter[int]]  # wire -> class -> coefficient; the wire "1" holds the constants


@dataclass(frozen=True)
class _Sum:
    """A claim: modulo `2**digits`, this module's `sum` is that of its inputs, each times its port's weight."""

    module: str
    ports: tuple[tuple[str, int, int, bool], ...]  # name, width, weight, whether inverted
    outputs: int
    digits: int


def prove(folder: Path, network: Network, options: VerilogOptions) -> str:
    if options.serial:
        raise LutsmithError("only the parallel architecture can be proved; verify this export without a proof")
    design = Design(network, options)
    layout, tables = design.layout, reference_tables(network)
    with working_copy(folder, design.sources) as scratch:
        wiring = _read_wiring(design, scratch)
        found, sums = _score_form(wiring, layout, options.prefix)
        _compare_forms(found, _model_form(wiring, network, layout, tables), layout)
        _solve(design, scratch, wiring, [table for table in tables if table.wires], sums)
    return (
        f"Proved with {yosys_name()}, stage by stage: for every valid row, {options.prefix}_core gives the "
        "model's scores and class. The AXI4-Stream wrapper was simulated, not proved."
    )


def _reading(design: Design) -> list[str]:
    """Primitives are read from Yosys's own library, not from the export's models of them."""
    library = ["read_verilog -defer +/xilinx/cells_sim.v"] if design.options.primitives else []
    return [*library, f"read_verilog {' '.join(design.sources)}"]


def _read_wiring(design: Design, scratch: Path) -> Wiring:
    prefix = design.options.prefix
    core, registers = f"{prefix}_core", f"{prefix}_flag $paramod*{prefix}_register*"
    commands = [f"hierarchy -check -top {core}", f"select {core} {registers}", "proc", "opt_dff", "opt_clean"]
    run_yosys([*_reading(design), *commands, "check -assert", "json -o core.json"], scratch, "the proof", _TIMEOUT)
    return Wiring(json.loads((scratch / "core.json").read_text())["modules"], core, design.core.latency)


def _score_form(wiring: Wiring, layout: Layout, prefix: str) -> tuple[Form, list[_Sum]]:
    """The scores as a linear form in the wires that enter the counters, given some claims about those."""
    width = layout.score.width
    form: Form = defaultdict(Counter)
    for position, bit in enumerate(wiring["scores"]):
        form[bit][position // width] += 1 << position % width
    claims: dict[_Sum, None] = {}
    for part in reversed(wiring.parts):
        if part.module.startswith(f"{prefix}_count_"):
            ports = tuple(_weighted_port(port, len(bits)) for port, bits in part.inputs.items())
            digits = _substitute(form, part, ports, width)
            claims[_Sum(part.module, ports, len(part.outputs["sum"]), digits)] = None
    return form, list(claims)


def _weighted_port(port: str, width: int) -> tuple[str, int, int, bool]:
    if not (name := re.fullmatch(r"(not_)?w(\d+)", port)):
        raise unproved(f"a counter has a port {port!r}")
    return port, width, int(name[2]), bool(name[1])


def _substitute(form: Form, part: Part, ports: tuple[tuple[str, int, int, bool], ...], width: int) -> int:
    """Replace a counter's outputs with its inputs. Returns how many digits of its sum matter."""
    outputs = [form.pop(bit, Counter()) for bit in part.outputs["sum"]]
    digits = 1
    for index in set().union(*outputs):
        scale = outputs[0][index]
        if any((output[index] - (scale << place)) % (1 << width) for place, output in enumerate(outputs)):
            raise unproved(f"the digits of a {part.module} enter class {index}'s score with the wrong weights")
        digits = max(digits, width + 1 - (scale & -scale).bit_length())
        for port, _, weight, inverted in ports:
            for bit in part.inputs[port]:
                form[bit][index] += -scale * weight if inverted else scale * weight
                form["1"][index] += scale * weight * inverted
    return digits


def _model_form(wiring: Wiring, network: Network, layout: Layout, tables: list[Table]) -> Form:
    form: Form = defaultdict(Counter)
    form["1"].update({index: bias - layout.score.offset for index, bias in enumerate(network.head.bias.tolist())})
    for table in tables:
        form["1"].update(table.constants)
        for name, (_, weights) in table.wires.items():
            form[wiring[name][0]].update(weights)
    return form


def _compare_forms(found: Form, expected: Form, layout: Layout) -> None:
    """Equality modulo `2**width` is enough, since both sides lie between 0 and that."""
    for bit in (found.keys() | expected.keys()) - {"0"}:
        for index in found[bit].keys() | expected[bit].keys():
            if (found[bit][index] - expected[bit][index]) % (1 << layout.score.width):
                raise unproved(f"the circuit adds up other votes for class {index} than the model does")


def _solve(design: Design, scratch: Path, wiring: Wiring, tables: list[Table], sums: list[_Sum]) -> None:
    """Each goal is a vector of wires that must all be 0, with what it means if one is not."""
    step = max(1, _WIRES_PER_CALL // max((len(table.wires) for table in tables), default=1))
    batches = [tables[start : start + step] for start in range(0, len(tables), step)]
    goals = {
        ("tables", f"wrong{number}"): [f"table {table.name[1:]} differs from the model's" for table in batch]
        for number, batch in enumerate(batches)
    }
    goals |= {("counters", f"wrong{number}"): [f"{claim.module} adds wrongly"] for number, claim in enumerate(sums)}
    goals |= {
        ("argmax", f"wrong{index}"): [f"the argmax can miss class {index}"] for index in range(design.layout.classes)
    }
    proof = design.render(
        "proof.v",
        wiring=wiring,
        bits=reference_bits(design.network, design.layout.lane),
        batches=batches,
        table_parts=wiring.cone(wiring[name][0] for table in tables for name in table.wires),
        sums=sums,
        argmax_parts=wiring.cone(wiring["class_index"], stop=wiring["scores"]),
    )
    (scratch / "proof.v").write_text(proof)
    commands = [*_reading(design), "read_verilog proof.v", "hierarchy -check -top proof", "proc", "memory"]
    commands += ["setattr -mod -unset keep_hierarchy", "setattr -mod -set keep_hierarchy 1 tables counters argmax"]
    commands += ["flatten", "setundef -undriven -anyseq tables counters argmax", "opt_clean", "check -assert"]
    for module, goal in goals:
        commands.append(f"tee -q -o {module}_{goal}.log sat -prove {goal} 0 -show {goal} {module}/{goal} %ci*")
    run_yosys(commands, scratch, "the proof", _TIMEOUT)
    for (module, goal), meanings in goals.items():
        log = (scratch / f"{module}_{goal}.log").read_text()
        if "no model found: SUCCESS!" not in log:
            shown = re.search(rf"\\{goal}\s.*\s([01]+)$", log, re.MULTILINE)
            raise unproved(
                meanings[shown[1][::-1].index("1")] + " for some inputs" if shown else "Yosys gave no verdict"
            )
