"""Measuring an export folder with Yosys and nextpnr."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, astuple, dataclass, replace
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lutsmith.errors import LutsmithError, MissingTool
from lutsmith.files import PathLike
from lutsmith.lower.fpga.circuit import STAGES
from lutsmith.targets.folder import open_export
from lutsmith.targets.programs import ProgramFailed, run_program
from lutsmith.targets.verilog.design import Design
from lutsmith.targets.verilog.families import Device, Family, Resources, find_devices
from lutsmith.targets.verilog.yosys import run_yosys, working_copy, yosys_name

_STAGE = re.compile(rf"axis\.core\.({'|'.join(STAGES)})")
_WRAPPER = "wrapper"
_TARGET_MHZ = 200
_NO_ROOM = re.compile(r"Unable to (find (a |legal )?placement|place)|Failed to expand region|no BELs remaining")


@dataclass(frozen=True)
class Synthesis:
    """`luts`, `flip_flops` and `block_rams` are the core's. Fit and speed include the AXI4-Stream wrapper."""

    fpga: str
    device: str
    tools: str
    luts: int
    flip_flops: int
    block_rams: int
    cycles: int  # the core's latency
    interval: int  # cycles from one row to the next
    stages: dict[str, Resources]
    stage_cycles: dict[str, int]
    wrapper: Resources  # with the scores left unconnected
    misfit: str | None = None  # why the design does not fit the device
    fmax_mhz: float | None = None
    slowest_stage: str | None = None  # where the critical path ends


def synthesise(
    folder: PathLike,
    fpga: str = "xc7",
    *,
    device: str | None = None,
    route: bool = True,
    timeout: float | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> Synthesis:
    """Synthesise the Verilog in an export folder for `xc7`, `ecp5` or `ice40`, and route the last two.
    Without a `device`, take the first that fits. `timeout` is in seconds, for each tool."""
    family, devices = find_devices(fpga, device)
    exported = open_export(folder)
    if exported.target != "verilog":
        raise LutsmithError(f"{folder} holds {exported.target} code; export the model with --to verilog")
    if exported.options.primitives not in (None, fpga):
        raise LutsmithError(f"{folder} uses {exported.options.primitives} primitives; export without them for {fpga}")
    design = Design(exported.model().network, exported.options)
    with working_copy(exported.folder, design.sources + design.memories) as scratch:
        progress(f"synthesising for {family.title}")
        used = _synthesised(design, family, scratch, timeout)
        wrapper = used.pop(_WRAPPER)
        core = sum(used.values(), Resources())
        counts = Synthesis(
            fpga=fpga,
            device="",
            tools=yosys_name(),
            **asdict(core),
            cycles=design.core.latency,
            interval=design.core.interval,
            stages=used,
            stage_cycles=design.core.cycles,
            wrapper=wrapper,
        )
        for candidate in devices:
            result = replace(counts, device=candidate.name, misfit=_shortage(core + wrapper, candidate))
            if not result.misfit and route and candidate.nextpnr:
                progress(f"placing and routing on the {candidate.name}")
                result = _routed(result, candidate, scratch, timeout)
            if not result.misfit:
                break
    return result


def _synthesised(design: Design, family: Family, scratch: Path, timeout: float | None) -> dict[str, Resources]:
    (scratch / "pins.v").write_text(design.render("pins.v"))
    commands = [f"read_verilog pins.v {' '.join(design.sources)}", f"{family.command} -top pins"]
    run_yosys([*commands, "hierarchy -purge_lib", "write_json netlist.json"], scratch, "synthesis", timeout)
    return count_resources(json.loads((scratch / "netlist.json").read_text())["modules"], family)


def count_resources(modules: dict[str, Any], family: Family) -> dict[str, Resources]:
    """What each stage of the core takes, and the wrapper, in a netlist whose top is `pins`."""

    @cache
    def taken_by(kind: str) -> Resources:
        if kind in modules and not {"blackbox", "whitebox"} & modules[kind]["attributes"].keys():
            cells = list(modules[kind]["cells"].values())
            return sum((taken_by(cell["type"]) for cell in cells), Resources(_route_throughs(cells)))
        return next((cost for pattern, cost in family.cells.items() if re.fullmatch(pattern, kind)), Resources())

    cells = modules["pins"]["cells"]
    used = dict.fromkeys(STAGES, Resources()) | {_WRAPPER: Resources(_route_throughs(list(cells.values())))}
    for name, cell in cells.items():
        if cell["type"] != "pin_registers":
            used[_stage_of(name)] += taken_by(cell["type"])
    return used


def _stage_of(name: str) -> str:
    return found[1] if (found := _STAGE.match(name)) else _WRAPPER


def _route_throughs(cells: list[dict[str, Any]]) -> int:
    """On Xilinx parts only the LUT beside it can drive a carry chain's select. If the netlist has none
    there, a LUT is spent on passing the signal through, although Yosys does not list it."""
    selects = Counter(bit for cell in cells if cell["type"] == "CARRY4" for bit in cell["connections"]["S"])
    if not selects:
        return 0
    driven = Counter(cell["connections"]["O"][0] for cell in cells if re.fullmatch(r"LUT\d|INV", cell["type"]))
    return sum(count for bit, count in (selects - driven).items() if isinstance(bit, int))


def _shortage(needed: Resources, device: Device) -> str | None:
    names = ("LUTs", "flip-flops", "block RAMs")
    lacks = [
        f"{need:,} {name} of {have:,}"
        for name, need, have in zip(names, astuple(needed), astuple(device.capacity), strict=True)
        if need > have
    ]
    return f"it needs {' and '.join(lacks)}" if lacks else None


def _routed(counts: Synthesis, device: Device, scratch: Path, timeout: float | None) -> Synthesis:
    package = f"yowasp_nextpnr_{counts.fpga}"
    if find_spec(package) is None:
        raise MissingTool.extra("place and route", "hardware")
    runner = f"import sys, {package} as tool; sys.exit(tool.run_nextpnr_{counts.fpga}(sys.argv[1:]))"
    options = ["--json", "netlist.json", "--report", "report.json", "--seed", "1", "--freq", str(_TARGET_MHZ)]
    counts = replace(counts, tools=f"{counts.tools}, nextpnr {version(package).partition('.post')[0]}")
    try:
        command = [sys.executable, "-P", "-c", runner, *device.nextpnr, *options, "--timing-allow-fail"]
        run_program(command, scratch, "place and route", timeout)
    except ProgramFailed as error:
        if not _NO_ROOM.search(str(error)):
            raise
        return replace(counts, misfit="nextpnr found no room for all its cells")
    report = json.loads((scratch / "report.json").read_text())
    ((clock, speed),) = report["fmax"].items()
    path = next(path["path"] for path in report["critical_paths"] if clock in path["from"] and clock in path["to"])
    return replace(counts, fmax_mhz=round(speed["achieved"], 1), slowest_stage=_stage_of(path[-1]["to"]["cell"]))
