"""The papers' experiments, as the data files in `settings/` describe them."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import msgspec

from lutsmith.data import Options, Part, load_dataset
from lutsmith.data.datasets.downloads import cache_folder, fetch
from lutsmith.data.parts import group_keys, hold_out
from lutsmith.errors import LutsmithError

_CLIPS = "kws-clips"


class Cell(msgspec.Struct, forbid_unknown_fields=True):
    """One figure: a method with its settings, trained from `runs` seeds."""

    method: str
    name: str = ""  # its heading, if not the method's usual one
    settings: dict[str, Any] = {}
    runs: int = 0  # if not the row's
    published: float | None = None  # accuracy, in percent
    published_luts: int | None = None
    published_flip_flops: int | None = None
    circuit: dict[str, Any] | None = None  # Verilog options, if the first run's model is to be synthesised


class Row(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    data: str
    cells: list[Cell] = []
    runs: int = 10
    settings: dict[str, Any] = {}  # for every cell, unless it has its own
    needs: str | None = None  # a large file that is downloaded only if the row is asked for by name

    @property
    def is_at_hand(self) -> bool:
        if self.needs is None:
            return True
        return (cache_folder() / f"{self.data}.npz").is_file() or (cache_folder() / self.needs).is_file()


class _File(msgspec.Struct, forbid_unknown_fields=True):
    rows: list[Row]
    cells: list[Cell] = []  # for the rows that list none


def load_rows(experiment: str) -> list[Row]:
    file = msgspec.toml.decode((files(__package__) / "settings" / f"{experiment}.toml").read_bytes(), type=_File)
    for row in file.rows:
        row.cells = [
            msgspec.structs.replace(cell, settings=row.settings | cell.settings, runs=cell.runs or row.runs)
            for cell in row.cells or file.cells
        ]
    return file.rows


def check_names(wanted: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in wanted:
        if name not in known:
            raise LutsmithError(f"there is no {what} called {name!r}; choose from {', '.join(dict.fromkeys(known))}")


def load_parts(data: str) -> tuple[Part, Part]:
    """Training and test rows."""
    if data == _CLIPS:
        return _split_clips()
    dataset = load_dataset(data)
    assert dataset.test is not None
    return dataset.train, dataset.test


def _split_clips() -> tuple[Part, Part]:
    """The official test clips of Speech Commands, with a fifth held out. No speaker is on both sides."""
    clips = load_dataset(fetch("kws", "speech_commands_test_set_v0.02.tar.gz"), Options(features="mfcc")).train
    assert clips.files is not None
    # Names are SPEAKER_nohash_N, or WORD_SPEAKER_nohash_N for unknown words. Silences have only a number.
    speakers = [PurePath(file).name.partition("_nohash_")[0].rpartition("_")[2] for file in clips.files]
    return hold_out(replace(clips, groups=group_keys(speakers)), 0.2, 0)
