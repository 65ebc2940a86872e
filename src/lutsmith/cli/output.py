"""Printing results: aligned text for people, or JSON for programs."""

import json
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lutsmith.report.scores import Score
    from lutsmith.runtime.model import Model

Row = Sequence[object]

_WIDEST_COLUMN = 40


def say(message: str) -> None:
    """Progress, on standard error."""
    print(_printable(message), file=sys.stderr, flush=True)


def show(figures: dict[str, Any], as_json: bool, rows: Iterable[Row]) -> None:
    """A command's result: its figures as JSON, or the same as rows of text."""
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        show_table(rows)


def show_table(rows: Iterable[Row], indent: str = "") -> None:
    """Rows with their cells lined up. An empty row is a blank line, and starts a new alignment."""
    block: list[list[str]] = []
    for row in rows:
        if row:
            block.append([_printable(str(cell)) for cell in row])
        else:
            _show_block(block, indent)
            print()
            block = []
    _show_block(block, indent)


def command(*words: object) -> str:
    """A lutsmith command that can be pasted into a shell."""
    return shlex.join(["lutsmith", *(str(word) for word in words)])


def some(values: Sequence[Any], most: int = 12) -> str:
    return ", ".join(map(str, values[:most])) + (", ..." if len(values) > most else "")


def size_figures(model: Model) -> dict[str, Any]:
    from lutsmith.lower.fpga.circuit import lut_count
    from lutsmith.lower.mcu.flash import flash_bytes
    from lutsmith.lower.mcu.layout import plan_stream
    from lutsmith.lower.mcu.ram import ram_bytes

    network = model.network
    sizes = {"table_bytes": network.table_bytes, "flash_bytes": flash_bytes(network), "ram_bytes": ram_bytes(network)}
    if network.slides:
        return sizes | {"luts": None, "step_instructions": round(plan_stream(network).step_instructions)}
    return sizes | {"luts": lut_count(network)}


def size_rows(sizes: dict[str, Any], model: Model) -> list[Row]:
    from lutsmith.lower.mcu.flash import converts_floats
    from lutsmith.lower.mcu.layout import plan_stream
    from lutsmith.model import SoundFrontend
    from lutsmith.sizes import format_size

    network = model.network
    any_chip = "a Cortex-M" if network.spectrum else "an AVR or a Cortex-M"
    chip = f"the {network.firmware.mcu}" if network.firmware.mcu else any_chip
    start = "floats" if converts_floats(network) else "integer codes"
    last: Row = "FPGA LUTs", f"about {sizes['luts'] or 0:,}"
    if network.slides:
        each, core = sizes["step_instructions"], plan_stream(network).timed_on
        last = "time step", f"about {round(each, -1):,} instructions on average, on a {core}"
    if isinstance(sound := network.frontend, SoundFrontend):
        start = "PCM"
        last = "time", f"about {each * sound.rate / 1e6:.1f} million instructions a second of sound, on a {core}"
    return [
        ("table size", format_size(sizes["table_bytes"])),
        ("flash", f"{format_size(sizes['flash_bytes'])} at most on {chip}, for a sketch that starts from {start}"),
        ("RAM", f"{format_size(sizes['ram_bytes'])} at most"),
        last,
    ]


def score_rows(score: Score, origin: str = "rows") -> list[Row]:
    low, high = score.interval
    accuracy = f"{score.accuracy:.2%} (95% interval {low:.1%} to {high:.1%}) on {score.counted(origin)}"
    balanced = [("balanced accuracy", f"{score.balanced_accuracy:.2%}")] if score.is_uneven else []
    return [("accuracy", accuracy), *balanced]


def _show_block(block: list[list[str]], indent: str) -> None:
    for row in block:
        cells = [
            cell.ljust(min(_WIDEST_COLUMN, max(len(other[at]) for other in block if len(other) > at + 1)))
            for at, cell in enumerate(row[:-1])
        ]
        print(indent + "  ".join([*cells, row[-1]]).rstrip(), flush=True)


def _printable(text: str) -> str:
    """Users' text, unable to move the cursor or to fail in a terminal that lacks its characters."""
    encoding = sys.stdout.encoding or "utf-8"
    escaped = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    return escaped.encode(encoding, "backslashreplace").decode(encoding)
