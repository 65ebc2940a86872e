"""Flash that the generated sketch takes for a model, with all that it calls, without a compiler.

The data is counted exactly. The code is bounded from above by adding up, for each instruction set, a cost for
each piece of it that the model needs.
"""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from lutsmith.lower.mcu.chips import MCUS, check_mcu, mcus_for
from lutsmith.lower.mcu.conversion import Conversion, pack_conversion
from lutsmith.lower.mcu.costs import PIECE_BYTES
from lutsmith.lower.mcu.fields import Pieces
from lutsmith.lower.mcu.layout import Layout, features_are_codes, plan
from lutsmith.lower.mcu.sliding import SlidingLayout
from lutsmith.model import Inputs, Network, WindowFrontend

# For combinations of pieces that the fit has not seen, which a compiler may handle worse.
_MARGIN, _SPARE_BYTES = 1.04, 32


def flash_bytes(network: Network, mcu: str | None = None) -> int:
    """An upper bound on what `lutsmith profile` measures for the sketch.

    It holds on one of `MCUS`: by default the model's own or, if it has none, each that can run it.
    """
    return sum(flash_breakdown(network, mcu).values())


def flash_breakdown(network: Network, mcu: str | None = None) -> dict[str, int]:
    """Bytes of `tables` (with votes, hashes and biases), `wires`, `thresholds`, `conversion`, `labels` and `code`."""
    layout, mcu = plan(network), mcu or network.firmware.mcu
    pieces = code_pieces(network, layout).items()
    chips = [MCUS[name] for name in (mcus_for(network) if mcu is None else [check_mcu(mcu, network)])]
    code = max(sum(PIECE_BYTES[piece][chip.instruction_set] * count for piece, count in pieces) for chip in chips)
    return layout.breakdown | {
        "conversion": sum(len(conversion.data) for conversion in _conversions(network).values()),
        "labels": sum(len(str(label).encode()) + 1 for label in network.head.labels) * network.firmware.labels,
        "code": math.ceil(code * _MARGIN) + _SPARE_BYTES,
    }


def converts_floats(network: Network) -> bool:
    """Whether the sketch starts from floats. Bytes are their own codes."""
    return network.firmware.floats and (sample_inputs(network) is not None or not network.inputs.are_bytes)


def sample_inputs(network: Network) -> Inputs | None:
    """How a signal's readings become samples, if the model reads one."""
    if network.slides:
        return replace(network.inputs.time_step, names=network.signal.channels)
    return network.frontend.sample_inputs() if isinstance(network.frontend, WindowFrontend) else None


def without_floats(network: Network) -> Network:
    """The same model, for a sketch that starts from integer codes."""
    return replace(network, firmware=replace(network.firmware, floats=False))


def finer_than_floats(network: Network) -> list[str]:
    """The inputs that the model reads, or its channels, in which neighbouring floats can skip a code."""
    inputs, is_read = (samples, True) if (samples := sample_inputs(network)) else (network.inputs, network.is_read)
    reach = np.maximum(np.abs(inputs.low + inputs.offsets), np.abs(inputs.high + inputs.offsets))
    return inputs.names_where(is_read & ~inputs.single & (reach > 2**24))


def _conversions(network: Network) -> dict[str, Conversion]:
    """What the sketch converts: readings to codes or, for sensor windows, to samples and then features to codes."""
    if (channels := sample_inputs(network)) is None:
        return {"floats": pack_conversion(network.inputs, network.is_read)} if converts_floats(network) else {}
    samples = {"samples": pack_conversion(channels)} if converts_floats(network) else {}
    if network.slides or features_are_codes(network):
        return samples
    return samples | {"features": pack_conversion(network.inputs, network.is_read)}


def code_pieces(network: Network, layout: Layout | SlidingLayout) -> Counter[str]:
    """How many times the code has each piece. The pieces follow the choices in the C templates."""
    code_bytes = layout.input_type.itemsize
    parts = [
        *([layout.pieces()] if isinstance(layout, SlidingLayout) else _row_pieces(network, layout)),
        *(_conversion_pieces(use, conversion, code_bytes) for use, conversion in _conversions(network).items()),
        {"labels": 1, "label": len(network.head)} if network.firmware.labels else {},
    ]
    return sum(map(Counter, parts), Counter())


def _row_pieces(network: Network, layout: Layout) -> list[Pieces]:
    wide = {"wide votes": layout.score_type.itemsize > 2, "wide vote loop": len(network.head) > 255}
    return [
        _frame_pieces(network, layout),
        *(tests.pieces(layout.slots) for tests in layout.tests),
        *(bank.pieces(len(network.head)) | bank.wires.pieces(bank.unrolled) | wide for bank in layout.banks),
        _window_pieces(network.frontend) if isinstance(network.frontend, WindowFrontend) else {},
    ]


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
        "windows that overlap": window.hop < window.length,
        "magnitude": window.statistics.magnitude_shift > 0,
        "long windows": window.length > 24,  # past what an AVR reaches from its frame pointer
        "very long windows": window.length + 16 > 255,
    }


def _conversion_pieces(use: str, conversion: Conversion, code_bytes: int) -> Pieces:
    return {
        f"conversion of {use}": 1,
        "first sample": conversion.columns * (use == "samples"),
        "many inputs": use == "floats" and conversion.columns * code_bytes > 56,
        "code byte": code_bytes * (use != "samples"),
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
