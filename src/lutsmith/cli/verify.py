"""`lutsmith verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Decimal, Encoding, Header, Json, ModelPath
from lutsmith.cli.output import Row, show

if TYPE_CHECKING:
    from lutsmith.data import Options
    from lutsmith.runtime.model import Model

_MOST_CELLS = 1 << 27  # read from the data, which may be larger than memory
_MOST_READINGS = 1 << 20

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `lutsmith export` wrote.")]
CheckedData = Annotated[
    str | None, typer.Option("--data", metavar="DATA", help="Your own rows, to check beside the generated ones.")
]


def verify(
    model: ModelPath,
    folder: Folder,
    data: CheckedData = None,
    prove: Annotated[bool, typer.Option("--prove", help="Parallel Verilog: also prove it for all inputs.")] = False,
    max_rows: Annotated[
        int | None,
        typer.Option(
            "--rows", metavar="N", min=1, help="The most rows of each kind.  [default: about a minute's worth]"
        ),
    ] = None,
    simulator: Annotated[
        str | None,
        typer.Option(metavar="icarus|verilator|yosys", help="What runs Verilog.  [default: the fastest installed]"),
    ] = None,
    mcu: Annotated[
        str | None,
        typer.Option(
            metavar="CHIP", help="C: also run it on an emulated atmega328p, cortex-m0, cortex-m3 or cortex-m4."
        ),
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Run exported code and compare it with the model. Succeeds only if the folder equals the model."""
    from lutsmith.data import Options
    from lutsmith.runtime.model import load
    from lutsmith.targets import verifier

    loaded = load(model)
    options = Options(header=header, decimal=decimal, encoding=encoding)
    settings: dict[str, Any] = {name: value for name, value in (("simulator", simulator), ("mcu", mcu)) if value}
    given, settings["recordings"] = users_data(loaded, data, options)
    checked = verifier.verify(loaded, folder, given, prove=prove, max_rows=max_rows, **settings)
    origin = f"{checked.data_rows:,} from {data} and {checked.generated_rows:,} " if data else "all "
    rows: list[Row] = [
        (f"{folder} equals {model}.",),
        (f"Scores and classes match on {checked.rows:,} rows ({origin}generated), run by {checked.tool}.",),
        *((note,) for note in checked.notes),
        ("The sources match a fresh export.",),
        *((line,) for line in (checked.proof or "").splitlines()),
    ]
    show({"rows": checked.rows} | asdict(checked), as_json, rows)


def users_data(model: Model, data: str | None, options: Options) -> tuple[Any, list[Any]]:
    """Rows and recordings."""
    if data is None:
        return None, []
    from lutsmith.data import read_recordings, read_rows

    rows = read_rows(model, data, options, limit=_MOST_CELLS // len(model.inputs)).rows
    return rows, read_recordings(model, data, options, limit=_MOST_READINGS)
