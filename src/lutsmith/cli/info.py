"""`lutsmith info`."""

from typing import TYPE_CHECKING, Any

from lutsmith.cli.options import Json, ModelPath
from lutsmith.cli.output import Row, show, some
from lutsmith.cli.train import summarise

if TYPE_CHECKING:
    from lutsmith.model import Inputs

_MOST_LISTED = 40


def info(model: ModelPath, as_json: Json = False) -> None:
    """Describe a model: its score, sizes, classes, inputs and settings."""
    import msgspec
    import numpy as np

    from lutsmith.format.version3 import keys_of
    from lutsmith.report.usage import named_inputs, pins_by_input
    from lutsmith.runtime.model import load

    loaded = load(model)
    inputs, training, pins = named_inputs(loaded.network), loaded.training, pins_by_input(loaded.network).tolist()
    recipe = loaded.frontend.recipe() if loaded.frontend else []
    ends = inputs.readings(np.array([inputs.low, inputs.high])).T.tolist()
    columns = [_input(inputs, column, count, ends[column]) for column, count in enumerate(pins)] if inputs.names else []
    figures, summary = summarise(loaded)
    figures |= {
        "tables": loaded.network.table_count,
        "bits": len(loaded.bits),
        "inputs": len(loaded.inputs),
        "inputs_read": int(loaded.network.is_read.sum()),
        "shape": loaded.inputs.shape,
        "axes": loaded.inputs.axes,
        "columns": columns,
        "labels": loaded.labels,
        "class_counts": training.class_counts,
        "settings": training.settings,
        "frontend": msgspec.to_builtins(keys_of(loaded.frontend)),
        "recipe": recipe,
    }
    rows: list[Row] = [
        (
            "model",
            f"{training.method or 'unnamed'}: {loaded.network.table_count:,} tables on {len(loaded.bits):,} bits",
        ),
        *summary,
        ("classes", f"{len(loaded.labels):,}: {some(loaded.labels)}"),
        ("inputs", f"{' x '.join(map(str, loaded.inputs.shape))}, of which {figures['inputs_read']:,} are read"),
    ]
    if training.class_counts:
        rows.append(("trained on", f"{sum(training.class_counts):,} rows"))
    if training.settings:
        rows.append(("settings", " ".join(f"{name}={value}" for name, value in training.settings.items())))
    if 0 < len(columns) <= _MOST_LISTED:
        rows += [(), ("input", "kind", "pins", "values")]
        rows += [(c["name"], c["kind"], c["pins"], _values(c)) for c in columns]
    if recipe:
        rows += [(), ("From a file to the inputs:",), *(("", line) for line in recipe)]
    show(figures, as_json, rows)


def _input(inputs: Inputs, column: int, pins: int, ends: list[float]) -> dict[str, Any]:
    from lutsmith.model import Kind

    facts = {"name": inputs.name(column), "kind": Kind(inputs.kinds[column]).name.lower(), "pins": pins}
    if column in inputs.categories:
        return facts | {"categories": inputs.categories[column]}
    step = abs(2.0 ** -int(inputs.exponents[column]) / float(inputs.gains[column]))
    return facts | {"low": ends[0], "high": ends[1], "step": step, "companded": bool(inputs.precisions[column])}


def _values(column: dict[str, Any]) -> str:
    if "categories" in column:
        return some(column["categories"], 8)
    return f"{column['low']:.6g} to {column['high']:.6g}, in steps of {column['step']:.3g}" + (
        " or more" if column["companded"] else ""
    )
