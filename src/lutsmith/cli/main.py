"""The entry point. Command modules import heavy libraries inside their functions, so that help is instant."""

import gc
import os
import sys
from typing import Annotated

import typer

from lutsmith.cli.demo import demo
from lutsmith.cli.evaluate import evaluate
from lutsmith.cli.export import export
from lutsmith.cli.info import info
from lutsmith.cli.predict import predict
from lutsmith.cli.profile import profile
from lutsmith.cli.report import report
from lutsmith.cli.reproduce import reproduce
from lutsmith.cli.search import search
from lutsmith.cli.stopping import stop_on_signals
from lutsmith.cli.synth import synth
from lutsmith.cli.train import train
from lutsmith.cli.verify import verify
from lutsmith.errors import LutsmithError

app = typer.Typer(
    help="Train lookup-table classifiers of a few KiB and export them as verified C and Verilog.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(train)
app.command()(predict)
app.command()(evaluate)
app.command()(info)
app.command()(report)
app.command()(export)
app.command()(verify)
app.command()(profile)
app.command()(synth)
app.command()(search)
app.command()(reproduce)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("lutsmith", version("lutsmith"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(200_000)  # imports make a million objects and no garbage
    stop_on_signals()
    try:
        app()
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except LutsmithError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory; use fewer rows or a smaller model, or save the data as .npy, which is mapped")
    finally:
        gc.freeze()  # spares the last collection, of a process that is ending anyway
