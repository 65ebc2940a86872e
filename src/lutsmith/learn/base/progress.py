"""The progress bar of a long fit."""

import time
from types import TracebackType

from rich import progress
from rich.console import Console

_QUIET_SECONDS = 1.0  # a fit shorter than this shows nothing
_LOG_SECONDS = 15.0  # between lines, where standard error is not a terminal


class Progress:
    """Shows, on standard error, the share of work done, the loss and the time left.

    `verbose=None` shows a bar on a terminal or in a notebook. `True` also writes lines to a file or a pipe.
    """

    def __init__(self, verbose: bool | None) -> None:
        self._console = Console(stderr=True)
        self._live = self._console.is_terminal or self._console.is_jupyter
        self._wanted = self._live if verbose is None else verbose
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[loss]}"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("training", total=1, loss="")
        self._next_showing = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def stage(self, description: str, total: float) -> None:
        """Start a part of the fit that will advance by `total` in all."""
        self._bar.reset(self._task, total=total, description=description, loss="")

    def advance(self, amount: float = 1, loss: float | None = None) -> None:
        if not self._wanted:
            return
        self._bar.update(self._task, advance=amount, loss="" if loss is None else f"loss {loss:.4f}")
        if time.monotonic() < self._next_showing:
            return
        if self._live:
            self._bar.start()
        else:
            self._console.print(self._bar.get_renderable())
            self._next_showing = time.monotonic() + _LOG_SECONDS
