"""Simulating an export folder, with Icarus Verilog, Verilator or Yosys."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path

from lutsmith.errors import LutsmithError, MissingTool
from lutsmith.lower.fpga.circuit import lut_count
from lutsmith.model import Array, Network
from lutsmith.targets.base import Answers, Given, Mismatch
from lutsmith.targets.programs import find_program, run_program
from lutsmith.targets.verilog.design import Design
from lutsmith.targets.verilog.layout import Layout
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.yosys import has_yosys, run_yosys, working_copy, yosys_name

# Times are rough, and serve only to choose a simulator and a number of rows.
_BUDGET_SECONDS = 60
_VERILATOR_BUILD_SECONDS = 15
_SLOWDOWNS = {"verilator": 1 / 100, "icarus": 1, "yosys": 40}
_FEWEST_ROWS = 16


def simulate(
    folder: Path,
    network: Network,
    options: VerilogOptions,
    codes: Array,
    given: Given | None = None,
    simulator: str | None = None,
) -> Answers:
    """Run the folder's circuit on the codes, which are all that it takes, in a fresh bench that prints each result."""
    simulator = simulator or _fastest(network, options, len(codes))
    if simulator not in _SIMULATORS:
        raise LutsmithError(f"there is no simulator {simulator!r}; choose one of {', '.join(_SIMULATORS)}")
    design = Design(network, options)
    with working_copy(folder, design.simulated + design.memories) as scratch:
        return run_bench(design, scratch, codes, simulator)


def run_bench(design: Design, scratch: Path, codes: Array, simulator: str) -> Answers:
    """Write a test bench beside the circuit's files in `scratch`, and run it."""
    files = design.bench_files(codes, echo=True)
    for name, text in files.items():
        (scratch / name).write_text(text)
    tool, output = _SIMULATORS[simulator](design, scratch, len(codes))
    words = re.findall(r"^result (\w+)$", output, re.MULTILINE)
    if re.search("[xXzZ]", "".join(words)):
        raise Mismatch(f"the circuit gave undefined bits in {tool}; delete it and export again")
    scores, classes = design.layout.read_results([int(word, 16) for word in words])
    right_so_far = words == files[f"{design.options.prefix}_expected.hex"].split()[: len(words)]
    if right_so_far and f"PASS: {len(codes)} rows" not in output:  # wrong results are the verifier's to explain
        complaint = re.search(r"^(?:row \d+:|the \w+'s|FAIL).*", output, re.MULTILINE)
        raise Mismatch(f"the test bench failed in {tool}: {complaint[0] if complaint else 'it gave no verdict'}")
    bench = design.bench(len(codes))
    note = f"{bench.streamed:,} rows went through the AXI4-Stream wrapper, {bench.stalled} of them with stalls."
    return Answers(scores, classes, tool, (note,))


def row_budget(network: Network, options: VerilogOptions) -> int:
    slowdown = _SLOWDOWNS[_fastest(network, options, rows=10**9)]
    return max(_FEWEST_ROWS, int(_BUDGET_SECONDS / (slowdown * _icarus_seconds(network, options))))


def _icarus_seconds(network: Network, options: VerilogOptions) -> float:
    """For one row."""
    layout = Layout.of(network, options.bus_width)
    if not options.serial:
        return 1e-6 * (50 + 2 * lut_count(network) + layout.row_bits / 20)
    steps = sum(len(bank.wires) * bank.reads_per_table for bank in network.banks)
    testers = max((bank.wires.shape[1] for bank in network.banks), default=1) * network.bits.columns.shape[1]
    pages = sum(len(bank.listed_tuples()[0]) for bank in network.banks) / 200 if options.minterms == "logic" else 0
    return 1e-6 * max(steps, layout.beats, layout.classes) * (30 + 5 * testers + 2 * layout.classes + 10 * pages)


def _fastest(network: Network, options: VerilogOptions, rows: int) -> str:
    """Verilator's build pays off only for a small circuit that runs for many cycles."""
    icarus, verilator = shutil.which("iverilog"), shutil.which("verilator")
    small = options.serial and options.minterms == "ram"
    if verilator and small and rows * _icarus_seconds(network, options) > _VERILATOR_BUILD_SECONDS:
        return "verilator"
    if icarus or verilator:
        return "icarus" if icarus else "verilator"
    if not has_yosys():
        raise MissingTool.extra("simulating Verilog", "hardware", "install Icarus Verilog or Verilator")
    return "yosys"


def _icarus(design: Design, scratch: Path, rows: int) -> tuple[str, str]:
    compiler, runner = find_program("iverilog", "iverilog"), find_program("vvp", "iverilog")
    top = f"{design.options.prefix}_tb"
    run_program([compiler, "-g2005", "-s", top, "-o", "bench", *design.simulated], scratch, "compiling the Verilog")
    return "Icarus Verilog", run_program([runner, "-n", "bench"], scratch, "simulating")


def _verilator(design: Design, scratch: Path, rows: int) -> tuple[str, str]:
    level = "-O1" if design.options.serial else "-O0"  # a parallel core takes longer to compile than to run
    command = [find_program("verilator", "verilator g++ make"), "--binary", "-j", "0", "-Wno-fatal", "-o", "bench"]
    command += ["--top-module", f"{design.options.prefix}_tb", "-MAKEFLAGS", f"OPT_FAST={level} OPT_GLOBAL=-O0"]
    run_program(command + design.simulated, scratch, "compiling the Verilog")
    return "Verilator", run_program([scratch / "obj_dir" / "bench"], scratch, "simulating")


def _yosys(design: Design, scratch: Path, rows: int) -> tuple[str, str]:
    commands = [
        f"read_verilog {' '.join(design.simulated)}",
        f"hierarchy -check -top {design.options.prefix}_tb",
        "proc",
        "setattr -mod -unset keep_hierarchy",
        "flatten",
        "opt_expr",
        "opt_clean -purge",
        "rename -hide w:*",  # in every cycle, the simulator records every wire that has a name
        "memory_collect",
        f"sim -q -clock clk -n {design.bench(rows).cycles + 2}",
    ]
    output = run_yosys(commands, scratch, "simulating")
    return yosys_name(), output


_SIMULATORS: dict[str, Callable[[Design, Path, int], tuple[str, str]]] = {
    "icarus": _icarus,
    "verilator": _verilator,
    "yosys": _yosys,
}
