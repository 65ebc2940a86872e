"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lutsmith.errors import LutsmithError
from lutsmith.files import check_writable


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A .lut file.", show_default=False)]
Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A table (CSV, Parquet, xlsx), an .npz file, a folder or archive of classes, or a name such as mnist.",
        show_default=False,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same model, byte for byte.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Threads to use.  [default: all cores]")]
Target = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of labels, by name or by number from 1."),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether a table has column names.  [default: detected]", show_default=False
    ),
]
Decimal = Annotated[DecimalMark | None, typer.Option(help="The decimal mark, where 1,234 could mean two things.")]


def decimal_mark(option: DecimalMark | None) -> str | None:
    return None if option is None else "." if option == DecimalMark.point else ","


def check_output(output: Path, *inputs: str | Path | None) -> None:
    """Fail before any work if `output` cannot be written, or would replace one of the command's inputs."""
    check_writable(output)
    for source in filter(None, inputs):
        if output.is_file() and Path(source).is_file() and output.samefile(source):
            raise LutsmithError(f"writing {output} would destroy the command's own input; choose another name")
