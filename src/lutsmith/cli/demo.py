"""`lutsmith demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lutsmith.cli.options import Json
from lutsmith.cli.output import Row, command, say, show
from lutsmith.cli.train import summarise
from lutsmith.errors import LutsmithError, MissingTool
from lutsmith.files import replacing

if TYPE_CHECKING:
    from lutsmith.runtime.model import Model

_TABLE_SIZE = "2KiB"
_TARGET = "digit"
_ROWS_VERIFIED = 200


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to fill.")] = Path("demo"),
    as_json: Json = False,
) -> None:
    """Train on scikit-learn's handwritten digits, export C and Verilog, and verify both. Downloads nothing."""
    from lutsmith.workflow.training import prepare

    data, saved = output / "data.csv", output / "model.lut"
    content = _digits()
    _check_ours(data, saved, content)
    output.mkdir(parents=True, exist_ok=True)
    with replacing(data) as stream:
        stream.write(content)
    say(command("train", data, "--table-size", _TABLE_SIZE, "-o", saved))
    job = prepare(data, table_size=_TABLE_SIZE, output=saved, verbose=True, checkpoint=False)
    model, dataset = job.run(say), job.dataset

    figures, rows = summarise(model)
    figures["verified"] = {}
    for to, name in (("c", "C"), ("verilog", "Verilog")):
        say(command("export", saved, "--to", to, "-o", output / to))
        say(command("verify", saved, output / to, "--data", data))
        figures["verified"][to], outcome = _exported(model, output / to, to, dataset.train.rows)
        rows.append((name, f"{output / to}: {outcome}"))
    following: list[Row] = [
        (),
        ("next", command("report", saved, data, "-o", output / "report.html")),
        ("or", command("train", "YOUR.csv", "--target", "COLUMN", "--flash", "4KiB", "-o", "model.lut")),
    ]
    show(figures, as_json, rows + following)


def _digits() -> bytes:
    """1,797 digits of 8 x 8 pixels, from E. Alpaydin and C. Kaynak by way of the UCI repository."""
    from sklearn.datasets import load_digits

    frame = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": _TARGET})
    return frame.to_csv(index=False, lineterminator="\n").encode()


def _check_ours(data: Path, saved: Path, content: bytes) -> None:
    """An earlier demo's files may be replaced, but no others."""
    from lutsmith.runtime.model import load

    if data.exists() and data.read_bytes() != content:
        raise LutsmithError(f"{data} is not the demo's, and would be lost; choose another folder with -o")
    if saved.exists() and not (data.exists() and getattr(load(saved).frontend, "target", None) == _TARGET):
        raise LutsmithError(f"{saved} is not the demo's, and would be lost; choose another folder with -o")


def _exported(model: Model, folder: Path, to: str, rows: Any) -> tuple[bool, str]:
    """Export, and say whether the code was shown to equal the model. A mismatch is an error."""
    from lutsmith.targets.folder import export
    from lutsmith.targets.verifier import verify

    export(model, folder, to=to)
    try:
        checked = verify(model, folder, rows, max_rows=_ROWS_VERIFIED)
    except MissingTool as error:
        return False, f"written but NOT verified: {error}"
    return True, f"equals Python on {checked.rows:,} rows, by {checked.tool}"
