"""The text of the C files and of the Arduino library."""

import textwrap
from importlib.metadata import version
from typing import Any

from lutsmith.model.core import Model
from lutsmith.model.flash import converts_floats, finer_than_floats
from lutsmith.model.frontend import WINDOW_FEATURES, AudioFrontend, WindowFrontend
from lutsmith.model.packing.bits import FLAGS
from lutsmith.model.packing.fields import Number, whole_bytes
from lutsmith.model.packing.layout import Layout, features_are_codes, lay_out
from lutsmith.model.packing.recipes import Recipes, pack_recipes
from lutsmith.targets.base import Options
from lutsmith.targets.c import syntax
from lutsmith.targets.c.columns import describe_columns
from lutsmith.targets.c.lanes import plan_lanes
from lutsmith.targets.rules import COMPANDING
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


def emit_c(model: Model, options: Options) -> dict[str, str]:
    return _sources(model, _context(model, options))


def emit_arduino(model: Model, options: Options) -> dict[str, str]:
    context = _context(model, options)
    return {f"src/{name}": text for name, text in _sources(model, context).items()} | {
        "library.properties": render("library.properties", context, version=version("lutsmith")),
        "keywords.txt": render("keywords.txt", context),
        "examples/Classify/Classify.ino": render("sketch.ino", context),
    }


def render(template: str, context: dict[str, Any], **more: Any) -> str:
    return TEMPLATES.get_template(f"{template}.j2").render(context | more)


def window_of(model: Model) -> WindowFrontend | None:
    return model.frontend if isinstance(model.frontend, WindowFrontend) else None


def _context(model: Model, options: Options) -> dict[str, Any]:
    window = window_of(model)
    steps = model.frontend.recipe() if model.frontend else []
    return {
        "p": options.prefix,
        "P": options.prefix.upper(),
        "inputs": model.inputs,
        "columns": describe_columns(model),
        "firmware": model.firmware,
        "floats": converts_floats(model),
        "needs_doubles": bool(finer_than_floats(model)),
        "classes": len(model.labels),
        "labels": list(zip(identifiers(model.labels), model.labels, strict=True)),
        "window": window,
        "channels": list(zip(identifiers(window.channels), window.channels, strict=True)) if window else [],
        "audio": isinstance(model.frontend, AudioFrontend),
        "recipe": [line for step in steps for line in textwrap.wrap(step, 104, subsequent_indent="    ")],
    }


def _sources(model: Model, context: dict[str, Any]) -> dict[str, str]:
    layout, recipes, window = lay_out(model), pack_recipes(model.inputs, model.is_read), context["window"]
    samples = pack_recipes(window.sample_inputs()) if window else None
    prefix = context["p"]
    return {
        f"{prefix}.h": render("model.h", context, layout=layout, logit_scale=model.logit_scale),
        f"{prefix}.c": render(
            "model.c",
            context,
            layout=layout,
            slots=layout.slots,
            bias=model.bias.tolist(),
            sizes=_long_reads(_numbers(layout)),
        ),
        f"{prefix}_encode.c": render(
            "encode.c",
            context,
            layout=layout,
            recipes=recipes,
            samples=samples,
            features_are_codes=features_are_codes(model),
            features=list(WINDOW_FEATURES),
            sizes=_long_reads(_recipe_numbers(recipes) + _recipe_numbers(samples or recipes)),
        ),
    }


def _numbers(layout: Layout) -> list[Number]:
    numbers = [layout.bias] if layout.bias else []
    for tests in layout.tests:
        numbers += [tests.step, tests.distance, tests.constant]
    for bank in layout.banks:
        numbers += [bank.wires.low, *(field for field in vars(bank).values() if isinstance(field, Number))]
    return numbers


def _recipe_numbers(recipes: Recipes) -> list[Number]:
    return [*recipes.fields.values(), recipes.key or Number(0)]


def _long_reads(numbers: list[Number]) -> list[int]:
    return sorted({number.size for number in numbers if number.size > 1})
