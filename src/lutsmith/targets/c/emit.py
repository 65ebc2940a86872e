"""The text of the C files and of the Arduino library."""

import textwrap
from importlib.metadata import version
from typing import Any

import numpy as np

from lutsmith.lower.mcu.bits import FLAGS
from lutsmith.lower.mcu.conversion import Conversion, pack_conversion
from lutsmith.lower.mcu.fields import Number, whole_bytes
from lutsmith.lower.mcu.flash import converts_floats, finer_than_floats, sample_inputs
from lutsmith.lower.mcu.layout import Layout, features_are_codes, plan
from lutsmith.lower.mcu.sliding import SlidingLayout
from lutsmith.model import Array, AudioFrontend, Network, RecordingFrontend, SoundFrontend, WindowFrontend, WordHead
from lutsmith.model.stages.window_statistics import WINDOW_FEATURES
from lutsmith.targets.base import Options
from lutsmith.targets.c import syntax
from lutsmith.targets.c.columns import describe_columns
from lutsmith.targets.c.lanes import plan_lanes
from lutsmith.targets.rules import COMPANDING, code_rule
from lutsmith.targets.text import identifiers, templates

TEMPLATES = templates("lutsmith.targets.c")
TEMPLATES.globals |= {name: getattr(syntax, name) for name in syntax.__all__}
TEMPLATES.globals |= {
    "whole_bytes": whole_bytes,
    "plan_lanes": plan_lanes,
    "FLAGS": FLAGS,
    "COMPANDING": COMPANDING,
}
TEMPLATES.filters["literal"] = syntax.literal


def emit_c(network: Network, options: Options) -> dict[str, str]:
    return _sources(network, _context(network, options))


def emit_arduino(network: Network, options: Options) -> dict[str, str]:
    context = _context(network, options)
    sketch = "signal_sketch.ino" if context["window"] else "sketch.ino"
    sketch = "sound_sketch.ino" if isinstance(network.frontend, SoundFrontend) else sketch
    return {f"src/{name}": text for name, text in _sources(network, context).items()} | {
        "library.properties": render("library.properties", context, version=version("lutsmith")),
        "keywords.txt": render("keywords.txt", context),
        "examples/Classify/Classify.ino": render(sketch, context, low_pass=_low_pass),
    }


def _low_pass(ratio: int) -> Array:
    """A windowed sinc for keeping one sample in `ratio`, with 14 bits after the point."""
    times = np.arange(-12 * ratio, 12 * ratio + 1)
    taps = np.sinc(0.93 * times / ratio) * np.hamming(len(times))
    return np.rint(taps * 2**14 / taps.sum()).astype(int)


def render(template: str, context: dict[str, Any], **more: Any) -> str:
    return TEMPLATES.get_template(f"{template}.j2").render(context | more)


def window_of(network: Network) -> RecordingFrontend | None:
    return network.frontend if network.slides or isinstance(network.frontend, WindowFrontend) else None  # type: ignore[return-value]


def _context(network: Network, options: Options) -> dict[str, Any]:
    window, samples = window_of(network), sample_inputs(network)
    names = window.channels if window else ()
    steps = network.frontend.recipe() if network.frontend else []
    return {
        "p": options.prefix,
        "P": options.prefix.upper(),
        "inputs": network.inputs,
        "slides": network.slides,
        "spectrum": network.spectrum,
        "lead_in": network.lead_in,
        "clear": "clear" if network.lead_in else "reset",
        "words": network.head if isinstance(network.head, WordHead) else None,
        "columns": [] if network.slides else describe_columns(network),
        "firmware": network.firmware,
        "floats": converts_floats(network),
        "needs_doubles": bool(finer_than_floats(network)),
        "classes": len(network.head),
        "labels": list(zip(identifiers(network.head.labels), network.head.labels, strict=True)),
        "window": window,
        "channels": [
            (word, names[at], code_rule(samples, at)) for at, word in enumerate(identifiers(names)) if samples
        ],
        "first_samples": samples.blank.tolist() if samples else [],
        "audio": isinstance(network.frontend, AudioFrontend),
        "recipe": [line for step in steps for line in textwrap.wrap(step, 104, subsequent_indent="    ")],
    }


def _sources(network: Network, context: dict[str, Any]) -> dict[str, str]:
    layout, channels, prefix = plan(network), sample_inputs(network), context["p"]
    samples = channels and pack_conversion(channels)
    conversion = None if network.slides else pack_conversion(network.inputs, network.is_read)
    return {
        f"{prefix}.h": render("model.h", context, layout=layout, logit_scale=network.head.logit_scale),
        f"{prefix}.c": render(
            "spectrum_stream.c" if network.spectrum else "stream.c" if network.slides else "model.c",
            context,
            layout=layout,
            bias=network.head.bias.tolist(),
            sizes=_long_reads(_numbers(layout)),
        ),
        f"{prefix}_encode.c": render(
            "encode.c",
            context,
            layout=layout,
            conversion=conversion,
            samples=samples,
            features_are_codes=features_are_codes(network),
            features=list(WINDOW_FEATURES),
            sizes=_long_reads([n for each in (conversion, samples) if each for n in _conversion_numbers(each)]),
        ),
    }


def _numbers(layout: Layout | SlidingLayout) -> list[Number]:
    if isinstance(layout, SlidingLayout):
        return list(layout.fields.values())
    numbers = [layout.bias] if layout.bias else []
    for tests in layout.tests:
        numbers += [tests.step, tests.distance, tests.constant]
    for bank in layout.banks:
        numbers += [bank.wires.low, *(field for field in vars(bank).values() if isinstance(field, Number))]
    return numbers


def _conversion_numbers(conversion: Conversion) -> list[Number]:
    return [*conversion.fields.values(), conversion.key or Number(0)]


def _long_reads(numbers: list[Number]) -> list[int]:
    return sorted({number.size for number in numbers if number.size > 1})
