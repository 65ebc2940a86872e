"""Export models as Verilog, check each circuit on test rows, and measure it with Yosys and nextpnr.

    python benchmarks/fpga.py mnist luts400.lut luts900.lut --prove
    python benchmarks/fpga.py mnist luts900.lut --fpga ecp5 --pipeline 99
    python benchmarks/fpga.py mnist coin-small.lut --architecture serial --minterms logic

The seconds are wall times on this machine, and the rest is the same on any.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lutsmith
from lutsmith.data import load_dataset
from lutsmith.lower.fpga.circuit import STAGES

CIRCUIT_OPTIONS = ("architecture", "pipeline", "primitives", "minterms")


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), f"{time.perf_counter() - start:.0f} s"


def measure(path, test, arguments):
    model = lutsmith.load(path)
    options = {name: value for name in CIRCUIT_OPTIONS if (value := getattr(arguments, name)) is not None}
    with TemporaryDirectory() as folder:
        lutsmith.export(model, folder, "verilog", **options)
        checked, checking = timed(lutsmith.verify, model, folder, test.rows, max_rows=arguments.rows)
        proving = timed(lutsmith.verify, model, folder, prove=True, max_rows=1)[1] if arguments.prove else ""
        used, synthesis = timed(lutsmith.synthesise, folder, arguments.fpga)
    return {
        "Model": path.stem,
        "Accuracy": f"{np.mean(model.predict(test.rows) == test.labels):.2%}",
        "LUTs": f"{used.luts:,}",
        " / ".join(STAGES): " / ".join(f"{used.stages[stage].luts:,}" for stage in STAGES),
        "Flip-flops": f"{used.flip_flops:,}",
        "Block RAMs": f"{used.block_rams:,}",
        "Wrapper LUTs": f"{used.wrapper.luts:,}",
        "Latency": used.cycles,
        "Cycles a row": used.interval,
        "Device": used.device + (f": {used.misfit}" if used.misfit else ""),
        "Fmax": f"{used.fmax_mhz} MHz ({used.slowest_stage})" if used.fmax_mhz else "",
        "Simulation": f"{checked.rows:,} rows, {checking}, {checked.tool}",
        "Proof": proving,
        "Synthesis": synthesis,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="data with a test part")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--fpga", default="xc7")
    parser.add_argument("--rows", type=int, default=200, help="the most test rows, and generated rows, to simulate")
    parser.add_argument("--prove", action="store_true")
    for option in CIRCUIT_OPTIONS:
        parser.add_argument(f"--{option}", type=int if option == "pipeline" else str, help="as for `lutsmith export`")
    arguments = parser.parse_args()
    test = load_dataset(arguments.data).test
    for number, path in enumerate(arguments.models):
        row = measure(path, test, arguments)
        if number == 0:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(str, row.values()))} |", flush=True)
