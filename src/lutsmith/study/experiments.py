"""The papers' experiments, as the data files in `settings/` describe them."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import msgspec

from lutsmith.data import Options, Part, load_dataset
from lutsmith.data.downloads import cache_folder, fetch
from lutsmith.data.splits import hold_out
from lutsmith.errors import LutsmithError

_CLIPS = "kws-clips"


class Cell(msgspec.Struct, forbid_unknown_fields=True):
    """One figure: a method with its settings, trained from `runs` seeds."""

    method: str
    name: str = ""  # its heading, if not the method's usual one
    settings: dict[str, Any] = {}
    runs: int = 10
    published: float | None = None  # accuracy, in percent
    published_luts: int | None = None
    published_flip_flops: int | None = None
    circuit: dict[str, Any] | None = None  # Verilog options, if the first run's model is to be synthesised


class Row(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    data: str
    cells: list[Cell]
    settings: dict[str, Any] = {}  # for every cell, unless it has its own
    needs: str | None = None  # a large file that is downloaded only if the row is asked for by name

    @property
    def is_at_hand(self) -> bool:
        if self.needs is None:
            return True
        return (cache_folder() / f"{self.data}.npz").is_file() or (cache_folder() / self.needs).is_file()


class _File(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[Row]


def load_rows(experiment: str) -> list[Row]:
    rows = msgspec.toml.decode((files(__package__) / "settings" / f"{experiment}.toml").read_bytes(), type=_File).rows
    for row in rows:
        for cell in row.cells:
            cell.settings = row.settings | cell.settings
    return rows


def check_names(wanted: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in wanted:
        if name not in known:
            raise LutsmithError(f"there is no {what} called {name!r}; choose from {', '.join(dict.fromkeys(known))}")


def load_parts(data: str) -> tuple[Part, Part]:
    """Training and test rows."""
    if data == _CLIPS:
        # The official test clips alone. A file's name starts with its speaker, and no speaker is on both sides.
        clips = fetch("kws", "speech_commands_test_set_v0.02.tar.gz")
        return hold_out(load_dataset(clips, Options(group="1", features="mfcc")).train, 0.2, 0)
    dataset = load_dataset(data)
    assert dataset.test is not None
    return dataset.train, dataset.test
