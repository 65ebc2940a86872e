"""Flash that the generated sketch takes for a model, with all that it calls, without a compiler.

The data is counted exactly. The code is bounded from above by adding up, for each instruction set, a cost for
each piece of it that the model needs.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.conversion import Conversion, pack_conversion
from lutsmith.lower.mcu.costs import PIECE_BYTES
from lutsmith.lower.mcu.fields import Pieces
from lutsmith.lower.mcu.layout import Layout, features_are_codes, lay_out
from lutsmith.model import Network, WindowFrontend

MCUS = {"atmega328p": 0, "cortex-m0": 1, "cortex-m3": 1}  # -> which of a piece's costs applies

# For combinations of pieces that the fit has not seen, which a compiler may handle worse.
_MARGIN, _SPARE_BYTES = 1.04, 32


def flash_bytes(network: Network, mcu: str | None = None) -> int:
    """An upper bound on what `lutsmith profile` measures for the sketch.

    It holds on one of `MCUS`: by default the model's own or, if it has none, each of them.
    """
    return sum(flash_breakdown(network, mcu).values())


def flash_breakdown(network: Network, mcu: str | None = None) -> dict[str, int]:
    """Bytes of `tables` (with votes, hashes and biases), `wires`, `thresholds`, `conversion`, `labels` and `code`."""
    layout, mcu = lay_out(network), mcu or network.firmware.mcu
    wires = sum(bank.tables * bank.wires.size for bank in layout.banks)
    tests = sum(len(tests.data) for tests in layout.tests)
    pieces = code_pieces(network, layout).items()
    sets = MCUS.values() if mcu is None else [MCUS[check_mcu(mcu)]]
    code = max(sum(PIECE_BYTES[piece][which] * count for piece, count in pieces) for which in sets)
    return {
        "tables": layout.size - wires - tests,
        "wires": wires,
        "thresholds": tests,
        "conversion": sum(len(conversion.data) for conversion in _conversions(network).values()),
        "labels": sum(len(str(label).encode()) + 1 for label in network.head.labels) * network.firmware.labels,
        "code": math.ceil(code * _MARGIN) + _SPARE_BYTES,
    }


def converts_floats(network: Network) -> bool:
    """Whether the sketch starts from floats. Bytes are their own codes."""
    return network.firmware.floats and (isinstance(network.frontend, WindowFrontend) or not network.inputs.are_bytes)


def without_floats(network: Network) -> Network:
    """The same model, for a sketch that starts from integer codes."""
    return replace(network, firmware=replace(network.firmware, floats=False))


def finer_than_floats(network: Network) -> list[str]:
    """The inputs that the model reads, or its channels, in which neighbouring floats can skip a code."""
    window = network.frontend if isinstance(network.frontend, WindowFrontend) else None
    inputs, is_read = (window.sample_inputs(), True) if window else (network.inputs, network.is_read)
    reach = np.maximum(np.abs(inputs.low + inputs.offsets), np.abs(inputs.high + inputs.offsets))
    return inputs.names_where(is_read & ~inputs.single & (reach > 2**24))


def check_mcu(name: str) -> str:
    """The name as `MCUS` spells it."""
    if name.lower() not in MCUS:
        raise LutsmithError(f"there is no chip {name!r}; choose one of {', '.join(MCUS)}")
    return name.lower()


def _conversions(network: Network) -> dict[str, Conversion]:
    """What the sketch converts: readings to codes or, for sensor windows, to samples and then features to codes."""
    if not isinstance(window := network.frontend, WindowFrontend):
        return {"floats": pack_conversion(network.inputs, network.is_read)} if converts_floats(network) else {}
    samples = {"samples": pack_conversion(window.sample_inputs())} if converts_floats(network) else {}
    return samples | (
        {} if features_are_codes(network) else {"features": pack_conversion(network.inputs, network.is_read)}
    )


def code_pieces(network: Network, layout: Layout) -> Counter[str]:
    """How many times the code has each piece. The pieces follow the choices in the C templates."""
    wide = {"wide votes": layout.score_type.itemsize > 2, "wide vote loop": len(network.head) > 255}
    parts = [
        _frame_pieces(network, layout),
        *(tests.pieces(layout.slots) for tests in layout.tests),
        *(bank.pieces(len(network.head)) | bank.wires.pieces(bank.unrolled) | wide for bank in layout.banks),
        _window_pieces(network.frontend) if isinstance(network.frontend, WindowFrontend) else {},
        *(_conversion_pieces(use, conversion, layout) for use, conversion in _conversions(network).items()),
        {"labels": 1, "label": len(network.head)} if network.firmware.labels else {},
    ]
    return sum(map(Counter, parts), Counter())


def _frame_pieces(network: Network, layout: Layout) -> Pieces:
    return {
        "staged frame" if layout.staged else "frame": 1,
        "class loops": layout.bias is not None,
        "bias byte": layout.bias.size if layout.bias else 0,
        "wide scores": layout.score_type.itemsize > 2,
        "wide class loops": len(network.head) > 255,
        "fixed bits": bool(layout.slots.fixed),
    }


def _window_pieces(window: WindowFrontend) -> Pieces:
    return {
        "windows": 1,
        "magnitude": window.statistics.magnitude_shift > 0,
        "long windows": window.length > 24,  # past what an AVR reaches from its frame pointer
        "very long windows": window.length + 16 > 255,
    }


def _conversion_pieces(use: str, conversion: Conversion, layout: Layout) -> Pieces:
    return {
        f"conversion of {use}": 1,
        "first sample": conversion.columns * (use == "samples"),
        "many inputs": use == "floats" and conversion.columns * layout.input_type.itemsize > 56,
        "code byte": layout.input_type.itemsize * (use != "samples"),
        "conversion table": conversion.record > 0,
        "conversion byte": conversion.record,
        "conversion base": sum(number.size > 0 and number.base != 0 for number in conversion.fields.values()),
        "conversion search": conversion.key is not None,
        "wide conversions": conversion.word > 32,
        "extreme floats": conversion.extreme,
        "companding": "precision" in conversion.fields,
        "categories": "below" in conversion.fields,
        "scaler": "gain" in conversion.fields,
    }
