"""The entry point. Command modules import heavy libraries inside their functions, so that help is instant."""

import os
import sys

import typer

from lutsmith.cli.demo import demo
from lutsmith.cli.evaluate import evaluate
from lutsmith.cli.export import export
from lutsmith.cli.info import info
from lutsmith.cli.predict import predict
from lutsmith.cli.profile import profile
from lutsmith.cli.report import report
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


def main() -> None:
    try:
        app()
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (LutsmithError, OSError) as error:
        sys.exit(f"error: {error}")
