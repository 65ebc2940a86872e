"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A .lut file.", show_default=False)]
Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Parquet, xlsx or .npz file, a folder or archive of classes, or a name such as mnist.",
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
        "--header/--no-header", help="Whether the data has column names.  [default: detected]", show_default=False
    ),
]
Decimal = Annotated[DecimalMark | None, typer.Option(help="The decimal mark, where 1,234 could mean two things.")]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as cp1252.  [default: detected]")
]
Rate = Annotated[
    float | None,
    typer.Option(metavar="HZ", help="Recordings that have no clock: their rate, if it is not the model's."),
]
