"""Flash that the generated sketch takes for a model, with all that it calls, without a compiler.

The data is counted exactly. The code is bounded from above by adding up, for each instruction set, a cost for
each piece of it that the model needs.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
from msgspec import structs

from lutsmith.errors import LutsmithError
from lutsmith.model.core import Model
from lutsmith.model.frontend import WindowFrontend
from lutsmith.model.packing.banks import Filters, Minterms, OwnedLuts, PackedBank, SharedLuts, Wires
from lutsmith.model.packing.bits import PackedTests
from lutsmith.model.packing.costs import PIECE_BYTES
from lutsmith.model.packing.layout import Layout, features_are_codes, lay_out
from lutsmith.model.packing.recipes import Recipes, pack_recipes

MCUS = {"atmega328p": 0, "cortex-m0": 1, "cortex-m3": 1}  # -> which of a piece's costs applies

# For combinations of pieces that the fit has not seen, which a compiler may handle worse.
_MARGIN, _SPARE_BYTES = 1.04, 32

Pieces = dict[str, int]


def flash_bytes(model: Model, mcu: str | None = None) -> int:
    """An upper bound on what `lutsmith profile` measures for the sketch.

    It holds on one of `MCUS`: by default the model's own or, if it has none, each of them.
    """
    return sum(flash_breakdown(model, mcu).values())


def flash_breakdown(model: Model, mcu: str | None = None) -> dict[str, int]:
    """Bytes of `tables` (with votes, hashes and biases), `wires`, `thresholds`, `conversion`, `labels` and `code`."""
    layout, mcu = lay_out(model), mcu or model.firmware.mcu
    wires = sum(bank.tables * bank.wires.size for bank in layout.banks)
    tests = sum(len(tests.data) for tests in layout.tests)
    pieces = code_pieces(model, layout).items()
    sets = MCUS.values() if mcu is None else [MCUS[check_mcu(mcu)]]
    code = max(sum(PIECE_BYTES[piece][which] * count for piece, count in pieces) for which in sets)
    return {
        "tables": layout.size - wires - tests,
        "wires": wires,
        "thresholds": tests,
        "conversion": sum(len(recipes.data) for recipes in _conversions(model).values()),
        "labels": sum(len(str(label).encode()) + 1 for label in model.labels) * model.firmware.labels,
        "code": math.ceil(code * _MARGIN) + _SPARE_BYTES,
    }


def converts_floats(model: Model) -> bool:
    """Whether the sketch starts from floats. Bytes are their own codes."""
    return model.firmware.floats and (isinstance(model.frontend, WindowFrontend) or not model.inputs.are_bytes)


def without_floats(model: Model) -> Model:
    """The same model, for a sketch that starts from integer codes."""
    return replace(model, firmware=structs.replace(model.firmware, floats=False))


def finer_than_floats(model: Model) -> list[str]:
    """The inputs that the model reads, or its channels, in which neighbouring floats can skip a code."""
    window = model.frontend if isinstance(model.frontend, WindowFrontend) else None
    inputs, is_read = (window.sample_inputs(), True) if window else (model.inputs, model.is_read)
    reach = np.maximum(np.abs(inputs.low + inputs.offsets), np.abs(inputs.high + inputs.offsets))
    return inputs.names_where(is_read & ~inputs.single & (reach > 2**24))


def check_mcu(name: str) -> str:
    """The name as `MCUS` spells it."""
    if name.lower() not in MCUS:
        raise LutsmithError(f"there is no chip {name!r}; choose one of {', '.join(MCUS)}")
    return name.lower()


def _conversions(model: Model) -> dict[str, Recipes]:
    """What the sketch converts: readings to codes or, for sensor windows, to samples and then features to codes."""
    if not isinstance(window := model.frontend, WindowFrontend):
        return {"floats": pack_recipes(model.inputs, model.is_read)} if converts_floats(model) else {}
    samples = {"samples": pack_recipes(window.sample_inputs())} if converts_floats(model) else {}
    return samples | ({} if features_are_codes(model) else {"features": pack_recipes(model.inputs, model.is_read)})


def code_pieces(model: Model, layout: Layout) -> Counter[str]:
    """How many times the code has each piece. The pieces follow the choices in the C templates."""
    parts = [
        _frame_pieces(model, layout),
        *(_test_pieces(tests, layout) for tests in layout.tests),
        *(_bank_pieces(bank, model, layout) | _wire_pieces(bank.wires, bank.unrolled) for bank in layout.banks),
        _window_pieces(model.frontend) if isinstance(model.frontend, WindowFrontend) else {},
        *(_conversion_pieces(use, recipes, layout) for use, recipes in _conversions(model).items()),
        {"labels": 1, "label": len(model.labels)} if model.firmware.labels else {},
    ]
    return sum(map(Counter, parts), Counter())


def _frame_pieces(model: Model, layout: Layout) -> Pieces:
    return {
        "staged frame" if layout.staged else "frame": 1,
        "class loops": layout.bias is not None,
        "bias byte": layout.bias.size if layout.bias else 0,
        "wide scores": layout.score_type.itemsize > 2,
        "wide class loops": len(model.labels) > 255,
        "fixed bits": bool(layout.slots.fixed),
    }


def _test_pieces(tests: PackedTests, layout: Layout) -> Pieces:
    size = tests.value_type.itemsize
    return {
        f"tests of {size} bytes": 1,
        "term": len(tests.signs) - 1,
        "term byte": size * (len(tests.signs) - 1),
        f"constant byte of {size}": tests.constant.size,
        "constant base": tests.constant.base != 0,
        "test runs": tests.runs,
        "mixed tests": size * ("equals" in tests.flags),
        "flagged term byte": size * len({"plus", "minus"} & set(tests.flags)),
        "distance base": (len(tests.signs) - 1) * (tests.distance.base != 0),
        "packed tests": layout.slots.shift_bits > 0,
        "wide column": tests.step.size - 1 + (len(tests.signs) - 1) * max(0, tests.distance.size - 1),
    }


def _wire_pieces(wires: Wires, unrolled: bool) -> Pieces:
    if unrolled:
        return {
            "unrolled pin": wires.pins,
            "unrolled shift": wires.pins * wires.shift_bits,
            "unrolled spill": wires.pins * wires.spills,
            "unrolled odd pin": wires.pins * (wires.low.size != 1 or wires.width not in (0, 1, 2, 4)),
        }
    return {
        "wire fields" if 8 % max(1, wires.width) == 0 else "odd wire fields": wires.width > 0,
        "wire shift": wires.shift_bits > 0,
        "wire spill": wires.spills or wires.low.size > 1,
    }


def _bank_pieces(bank: PackedBank, model: Model, layout: Layout) -> Pieces:
    classes = len(model.labels)
    pieces: Pieces = {"wide votes": layout.score_type.itemsize > 2, "wide vote loop": classes > 255}
    match bank:
        case OwnedLuts():
            weighted = bank.vote.size > 0 or bank.vote.base != 1
            pieces |= {"owned tables": 1, "owner byte": bank.owner.size, "weights": weighted}
        case SharedLuts(tallied=True):
            tally = "one-bit tally" if bank.vote_width == 1 else "odd tally" if 8 % bank.vote_width else "tally"
            pieces |= {"tallied tables": 1, tally: classes}
        case SharedLuts():
            pieces |= {"shared tables": 1, "odd vote fields": 8 % bank.vote_width > 0}
        case Filters():
            pieces |= {"filters": 1, "hash byte": bank.hash.size, "several reads": bank.reads > 1}
        case Minterms():
            pieces |= {"minterms": 1, "long keys": bank.wires.pins > 8, "long lists": bank.first_step > 127}
    return pieces


def _window_pieces(window: WindowFrontend) -> Pieces:
    return {
        "windows": 1,
        "magnitude": window.magnitude_shift > 0,
        "long windows": window.length > 24,  # past what an AVR reaches from its frame pointer
        "very long windows": window.length + 16 > 255,
    }


def _conversion_pieces(use: str, recipes: Recipes, layout: Layout) -> Pieces:
    return {
        f"conversion of {use}": 1,
        "first sample": recipes.columns * (use == "samples"),
        "many inputs": use == "floats" and recipes.columns * layout.input_type.itemsize > 56,
        "code byte": layout.input_type.itemsize * (use != "samples"),
        "recipe table": recipes.record > 0,
        "recipe byte": recipes.record,
        "recipe base": sum(number.size > 0 and number.base != 0 for number in recipes.fields.values()),
        "recipe search": recipes.key is not None,
        "wide recipes": recipes.word > 32,
        "extreme floats": recipes.extreme,
        "companding": "precision" in recipes.fields,
        "categories": "below" in recipes.fields,
        "scaler": "gain" in recipes.fields,
    }
