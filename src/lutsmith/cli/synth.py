"""`lutsmith synth`"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from lutsmith.targets.verilog.synth import Synthesis


def synth(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder from `export --to verilog`.")],
    fpga: Annotated[str, typer.Option(help="The family: xc7, ecp5 or ice40.")] = "xc7",
    device: Annotated[
        str | None, typer.Option(help="Such as xc7a35t, 25k or up5k. By default, the first that fits.")
    ] = None,
    route: Annotated[bool, typer.Option(help="Place and route on ecp5 and ice40, to get the speed.")] = True,
    timeout: Annotated[float, typer.Option(min=1, help="Seconds that each tool may take.")] = 3600,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure exported Verilog with Yosys and nextpnr. Exits with 1 if it does not fit."""
    from lutsmith.errors import LutsmithError
    from lutsmith.targets.verilog.synth import synthesise

    def progress(step: str) -> None:
        print(f"{step}...", file=sys.stderr)

    result = synthesise(folder, fpga, device=device, route=route, timeout=timeout, progress=progress)
    print(json.dumps(asdict(result) | {"fits": not result.misfit}) if as_json else _summary(result))
    if result.misfit:
        raise LutsmithError(
            f"the design does not fit the {result.device}: {result.misfit}; "
            "choose a larger device or a smaller model, or try the other --architecture"
        )


def _summary(result: "Synthesis") -> str:
    from lutsmith.targets.verilog.families import FAMILIES

    family = FAMILIES[result.fpga]
    rows = [(stage, *asdict(used).values(), result.stage_cycles[stage]) for stage, used in result.stages.items()]
    rows.append(("core", result.luts, result.flip_flops, result.block_rams, result.cycles))
    rows.append(("AXI wrapper", *asdict(result.wrapper).values()))
    headings = f"LUT{family.lut_inputs}s", "flip-flops", f"{family.block_ram_kbits}K RAMs", "latency"
    lines = [
        f"{family.title}, {result.device}, by {result.tools}",
        " " * 12 + "".join(f"{heading:>12}" for heading in headings),
        *(f"{name:<12}" + "".join(f"{count:>12,}" for count in counts) for name, *counts in rows),
        f"The core takes a row every {f'{result.interval:,} cycles' if result.interval > 1 else 'cycle'}.",
    ]
    if result.fmax_mhz:
        lines.append(f"Routed, it runs at {result.fmax_mhz} MHz; the slowest path ends in the {result.slowest_stage}.")
    return "\n".join(lines)
