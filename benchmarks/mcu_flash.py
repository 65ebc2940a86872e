"""Check the flash bound against the cross compilers, or fit it again after a change to the C templates.

PYTHONPATH=tests python benchmarks/mcu_flash.py --first 5000 --models 300
PYTHONPATH=tests python benchmarks/mcu_flash.py --models 1500 --fit
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from lutsmith.model.flash import code_pieces, flash_breakdown, flash_bytes
from lutsmith.model.packing import costs
from lutsmith.model.packing.layout import lay_out
from lutsmith.targets.c.chips import CHIPS

from support.firmware import any_model, linked_flash


def check(models):
    print("| Chip | Models | Over the bound | Bytes to spare: least | median | most |\n|---|---|---|---|---|---|")
    for name, chip in CHIPS.items():
        spare = [flash_bytes(model) - linked_flash(model, chip) for model in models if flash_bytes(model) < chip.flash]
        least, median, most = np.percentile(spare, [0, 50, 100]).astype(int)
        print(f"| {name} | {len(spare)} | {sum(gap < 0 for gap in spare)} | {least} | {median} | {most} |")


def code_bytes(model):
    """On the AVR, whose code is the largest, or else on the Cortex-M0."""
    parts = flash_breakdown(model)
    data = sum(parts.values()) - parts["code"]
    return linked_flash(model, CHIPS["atmega328p" if data < 28_000 else "cortex-m0"]) - data


def fit(models):
    """The least costs whose sums cover every measurement. Small code, where bytes matter most, weighs most."""
    pieces = [code_pieces(model, lay_out(model)) for model in models]
    names = sorted({name for counts in pieces for name in counts})
    counts = np.array([[counted[name] for name in names] for counted in pieces])
    sizes = np.array([code_bytes(model) for model in models])
    fitted = np.ceil(linprog(1e4 * (counts / sizes[:, None] ** 2).sum(axis=0), -counts, -sizes).x - 1e-6)
    lines = "".join(f'    "{name}": {cost:.0f},\n' for name, cost in zip(names, fitted + 0.0, strict=True))
    Path(costs.__file__).write_text(f'"""{costs.__doc__}"""\n\nPIECE_BYTES = {{\n{lines}}}\n')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first model's seed")
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--fit", action="store_true", help="rewrite src/lutsmith/model/packing/costs.py")
    arguments = parser.parse_args()
    drawn = [any_model(seed) for seed in range(arguments.first, arguments.first + arguments.models)]
    (fit if arguments.fit else check)(drawn)
