"""Check the flash bound against the cross compilers, or fit it again after a change to the C templates.

PYTHONPATH=tests python benchmarks/mcu_flash.py --first 5000 --models 300
PYTHONPATH=tests python benchmarks/mcu_flash.py --models 1000 --fit
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from lutsmith.lower.mcu import costs
from lutsmith.lower.mcu.chips import mcus_for
from lutsmith.lower.mcu.flash import code_pieces, flash_breakdown, flash_bytes
from lutsmith.lower.mcu.layout import plan
from lutsmith.lower.mcu.ram import ram_bytes
from lutsmith.targets.c.chips import CHIPS

from support.firmware import any_model, linked_flash

INSTRUCTION = 2  # bytes; no piece is free, even if it happened to fit the slack of the others


def links(model, chip):
    """An AVR's compiler refuses a larger state."""
    return chip.name in mcus_for(model.network) and (not model.network.slides or ram_bytes(model.network) < 2**15)


def check(models):
    print("| Chip | Models | Over the bound | Bytes to spare: least | median | most |\n|---|---|---|---|---|---|")
    for name, chip in CHIPS.items():
        bounds = [(model, flash_bytes(model.network, name)) for model in models if links(model, chip)]
        spare = [bound - linked_flash(model, chip) for model, bound in bounds if bound < chip.flash]
        least, median, most = np.percentile(spare, [0, 50, 100]).astype(int)
        print(f"| {name} | {len(spare)} | {sum(gap < 0 for gap in spare)} | {least} | {median} | {most} |")


def data_bytes(model):
    parts = flash_breakdown(model.network)
    return sum(parts.values()) - parts["code"]


def fitted_costs(models, chip, names, known):
    """The least costs whose sums cover every measurement. Small code, where bytes matter most, weighs most."""
    models = [model for model in models if data_bytes(model) < chip.flash - 4096 and links(model, chip)]
    if not models:
        return np.zeros(len(names), int)
    counts = np.array([[pieces[name] for name in names] for pieces in map(pieces_of, models)])
    sizes = np.array([linked_flash(model, chip) - data_bytes(model) for model in models])
    bounds = [(known[name],) * 2 if name in known else (INSTRUCTION, None) for name in names]
    best = linprog(1e4 * (counts / sizes[:, None] ** 2).sum(axis=0), -counts, -sizes, bounds=bounds)
    return np.ceil(best.x - 1e-6).astype(int)


def pieces_of(model):
    return code_pieces(model.network, plan(model.network))


def fit(models, only_new):
    """The Cortex-M0 stands for the M3 and the M4 too, which run all of its instructions and have shorter ways."""
    found = dict(costs.PIECE_BYTES) if only_new else {}
    models = [model for model in models if pieces_of(model).keys() - found.keys()]
    names = sorted({name for model in models for name in pieces_of(model)})
    costs.PIECE_BYTES.update(dict.fromkeys(names, (0, 0)))  # a new piece has no cost yet
    fits = [
        fitted_costs(models, CHIPS[chip], names, {name: both[at] for name, both in found.items()})
        for at, chip in enumerate(("atmega328p", "cortex-m0"))
    ]
    found = dict(zip(names, zip(*fits, strict=True), strict=True)) | found
    lines = "".join(f'    "{name}": ({avr}, {thumb}),\n' for name, (avr, thumb) in sorted(found.items()))
    Path(costs.__file__).write_text(f'"""{costs.__doc__}"""\n\nPIECE_BYTES = {{\n{lines}}}\n')


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first model's seed")
    parser.add_argument("--models", type=int, default=300)
    parser.add_argument("--fit", action="store_true", help="rewrite src/lutsmith/lower/mcu/costs.py")
    parser.add_argument("--only-new", action="store_true", help="keep the costs that it has, and fit the rest")
    arguments = parser.parse_args()
    drawn = [any_model(seed) for seed in range(arguments.first, arguments.first + arguments.models)]
    if arguments.fit:
        fit(drawn, arguments.only_new)
    else:
        check(drawn)
