"""The serial core: one table read in every cycle, into a counter for each class.

The row, the wiring and the tables are all in memories. So there is one comparator for each pin and one hash
unit for each bank, however many tables share them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lutsmith.model import UNWIRED, Array, Bank, Bits, FilterBank, Lowerings, LutBank, MintermBank, Network
from lutsmith.targets.verilog.core import Core
from lutsmith.targets.verilog.cuckoo import place_keys
from lutsmith.targets.verilog.layout import Layout, field_bits, hex_lines, hex_words, index_width, memory_file
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.syntax import Format, render
from lutsmith.targets.verilog.tables import rom_module

_ARGMAX_TURNAROUND = 2  # cycles, besides one for each class, for which the scores must stay put
_PAGE_BITS = 8  # a slice's four LUTs and its multiplexers hold one bit of such a page, with nothing to spare


@dataclass(frozen=True)
class _Unit:
    """The hardware of one bank."""

    name: str
    first: int  # its first table, counted through all banks
    tables: int
    pins: int
    reads: int

    @property
    def table_bits(self) -> int:
        return index_width(self.tables)


_Memories = tuple[dict[str, Any], dict[str, str]]  # what a bank's template needs, and the contents of its memories


class _Hardware(NamedTuple):
    template: str
    memories: Callable[..., _Memories]
    votes: Callable[[Any], Any]  # those that one read of a bank can give


def serial_core(network: Network, options: VerilogOptions, layout: Layout) -> Core:
    prefix = options.prefix
    # With no tables at all, one that never votes gives the sequencer a step to take.
    banks = network.banks or (
        LutBank(np.array([[UNWIRED]]), np.zeros((1, 2), bool), np.zeros((1, layout.classes), int)),
    )
    units = _units(prefix, banks)
    steps = sum(unit.tables * unit.reads for unit in units)
    period = max(steps, layout.classes + _ARGMAX_TURNAROUND)
    vote = Format.spanning(0, *(_HARDWARE[bank].votes(bank) for bank in banks))
    vote = Format(min(vote.width, layout.score.width), vote.signed)
    tables = units[-1].first + units[-1].tables
    values = {
        "p": prefix,
        "layout": layout,
        "units": units,
        "tables": tables,
        "table_bits": index_width(tables),
        "read_bits": index_width(max(unit.reads for unit in units)),
        "pins": max(unit.pins for unit in units),
        "vote": vote,
    }
    encoder, wiring = _encoder(network, banks, layout, values | {"rest": period - steps})
    files, modules = {f"{prefix}_wiring.hex": wiring}, [encoder, render("serial_tables.v", **values)]
    for unit, bank in zip(units, banks, strict=True):
        details, contents = _HARDWARE[bank].memories(unit, bank, vote, options)
        modules.append(render(_HARDWARE[bank].template, unit=unit, bank=bank, **values, **details))
        files |= {f"{unit.name}_{name}.hex": text for name, text in contents.items()}
    starts = (network.head.bias.astype(np.int64) - layout.score.offset).tolist()
    cycles = {"encoder": steps + 4, "tables": 3, "counting": 1, "argmax": layout.classes + 1}
    files[f"{prefix}_core.v"] = render("serial_core.v", period=period, latency=sum(cycles.values()), **values)
    files[f"{prefix}_parts.v"] = render("serial_parts.v", modules=modules, starts=starts, **values)
    return Core(files, cycles, max(period, layout.beats))


def _units(prefix: str, banks: tuple[Bank, ...]) -> list[_Unit]:
    firsts = np.cumsum([0, *(len(bank.wires) for bank in banks)]).tolist()
    return [
        _Unit(f"{prefix}_bank{number}", firsts[number], len(bank.wires), bank.wires.shape[1], bank.reads_per_table)
        for number, bank in enumerate(banks)
    ]


def _encoder(network: Network, banks: tuple[Bank, ...], layout: Layout, values: dict[str, Any]) -> tuple[str, str]:
    """The module, and its wiring: for each table, what each of its pins tests."""
    inputs = network.inputs
    bits = Bits.join(network.bits, Bits.on_columns([0], [inputs.highest[0] + 1]))  # UNWIRED picks the last
    spare = [((0, 0), (0, values["pins"] - bank.wires.shape[1])) for bank in banks]
    wires = np.concatenate([np.pad(b.wires, pad, constant_values=UNWIRED) for b, pad in zip(banks, spare, strict=True)])
    tests = bits.take(wires.ravel())
    code = Format.spanning(inputs.lowest, inputs.highest)
    total = Format.spanning(inputs.lowest, inputs.highest, *tests.sum_range(inputs.codes), tests.constants)
    lane_bits, beat_bits = (layout.bus // layout.lane).bit_length() - 1, index_width(layout.beats)
    terms = tests.columns.shape[1]
    fields = np.column_stack([tests.constants, tests.equals, tests.columns, tests.signs[:, 1:]])
    widths = [total.width, 1] + [beat_bits + lane_bits] * terms + [2] * (terms - 1)
    wiring = memory_file(field_bits(fields, widths).reshape(len(wires), -1))
    details = {"lane_bits": lane_bits, "beat_bits": beat_bits, "terms": terms, "test_bits": sum(widths)}
    return render("serial_encoder.v", code=code, total=total, **details, **values), wiring


def _luts(unit: _Unit, bank: LutBank, vote: Format, options: VerilogOptions) -> _Memories:
    votes = hex_lines(bank.votes, [vote.width] * bank.classes)
    return {}, {"entries": memory_file(bank.entries.reshape(-1, 1)), "votes": votes}


def _filters(unit: _Unit, bank: FilterBank, vote: Format, options: VerilogOptions) -> _Memories:
    places = np.arange(index_width(bank.entries.shape[1]))
    masks = [hex_words(words >> places[:, None] & 1 > 0) for words in bank.hashes]
    return {"masks": masks}, {"entries": memory_file(bank.entries.reshape(-1, bank.classes))}


def _minterms(unit: _Unit, bank: MintermBank, vote: Format, options: VerilogOptions) -> _Memories:
    cuckoo = place_keys(
        field_bits(np.column_stack([bank.minterms.view(np.int64), bank.minterm_tables]), [unit.pins, unit.table_bits])
    )
    ways, slot_bits, tag_bits = cuckoo.masks.shape
    words: Array = np.zeros((ways, 1 << slot_bits, bank.classes + tag_bits + 1), bool)
    words[cuckoo.ways, cuckoo.slots] = np.column_stack([bank.entries, cuckoo.tags, np.ones(len(cuckoo.tags), bool)])
    details = {"masks": list(map(hex_words, cuckoo.masks)), "slot_bits": slot_bits, "tag_bits": tag_bits}
    if options.minterms == "ram":
        return details | {"pages": []}, {f"way{way}": memory_file(words[way]) for way in range(ways)}
    page_bits = min(slot_bits, _PAGE_BITS)
    pages = [
        rom_module(f"{unit.name}_way{way}_{number}", page)
        for way in range(ways)
        for number, page in enumerate(words[way].reshape(-1, 1 << page_bits, words.shape[2]))
    ]
    return details | {"pages": pages, "page_bits": page_bits}, {}


_HARDWARE = Lowerings(
    "serial Verilog",
    {
        LutBank: _Hardware("serial_luts.v", _luts, lambda bank: bank.votes),
        FilterBank: _Hardware("serial_filters.v", _filters, lambda bank: 1),
        MintermBank: _Hardware("serial_minterms.v", _minterms, lambda bank: (-bank.signed, 1)),
    },
)
