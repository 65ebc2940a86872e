"""RAM that one answer takes: the caller's inputs and scores or a stream's state, and the stack."""

from lutsmith.lower.mcu.layout import Layout, input_type, plan
from lutsmith.lower.mcu.sliding import SlidingLayout
from lutsmith.model import Network, WindowFrontend

_FRAMES = 136  # saved registers and return addresses, at their deepest on any chip


def ram_bytes(network: Network) -> int:
    """An upper bound on what `lutsmith profile` measures."""
    if isinstance(layout := plan(network), SlidingLayout):
        return layout.ram
    scores = len(network.head) * layout.score_type.itemsize
    if isinstance(window := network.frontend, WindowFrontend):
        return 2 * len(window.channels) * (window.length + 2) + 8 + scores + _stack(network, layout)
    return len(network.inputs) * layout.input_type.itemsize + scores + _stack(network, layout)


def stack_bytes(network: Network) -> int:
    return layout.stack if isinstance(layout := plan(network), SlidingLayout) else _stack(network, layout)


def _stack(network: Network, layout: Layout) -> int:
    if isinstance(window := network.frontend, WindowFrontend):  # its features, and a copy of one channel
        features = len(network.inputs) * layout.input_type.itemsize + 2 * window.length
        return layout.slots.size + features + 2 * _FRAMES
    return layout.slots.size + _FRAMES


def ram_cause(network: Network) -> str:
    """What takes the RAM, and how to take less."""
    if isinstance(window := network.frontend, WindowFrontend):
        shape, size = f"{window.length:,} x {len(window.channels):,}", 2 * window.length * len(window.channels)
        return f"a window of {shape} samples takes {size:,} bytes, so train with a shorter --window"
    if network.slides:
        return "a stream keeps samples and counts for each open window, so train with --ram or --mcu"
    size = len(network.inputs) * input_type(network).itemsize
    return f"a row's {len(network.inputs):,} inputs take {size:,} bytes, so train on fewer, and with --ram or --mcu"
