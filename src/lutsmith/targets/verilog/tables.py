"""The parallel core's tables, which turn bits into votes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lutsmith.limits import MAX_PINS
from lutsmith.lower.fpga.banks import VoteDigits
from lutsmith.model import Array, FilterBank, Lowerings, LutBank, MintermBank, Network
from lutsmith.targets.verilog.layout import hex_words, index_width
from lutsmith.targets.verilog.netlist import ZERO, Net, Netlist
from lutsmith.targets.verilog.syntax import listed, render

_INNER_CASE_BITS = 8  # simulators search a `case` line by line, so long ones are nested


@dataclass(frozen=True)
class Vote:
    """A net that adds `2**place` to a class."""

    net: Net
    index: int
    place: int = 0


def table_name(number: int) -> str:
    return f"t{number}"


def build_tables(netlist: Netlist, network: Network, bits: dict[int, Net], primitives: bool) -> Iterator[Vote]:
    """Table `n`, counted through all banks, drives the wires `t{n}` and `t{n}_...`."""
    first = 0
    for bank in network.banks:
        tables = {
            table_name(first + table): [bits[wire] for wire in wires] for table, wires in enumerate(bank.wires.tolist())
        }
        yield from _BUILDERS[bank](netlist, bank, tables, primitives)
        first += len(tables)


def rom_module(name: str, words: Array) -> str:
    """For booleans `[a power of two, bits]`."""
    return _case_module(name, index_width(len(words)), np.arange(len(words)), words, np.zeros_like(words[0]))


def _minterm_module(name: str, bank: MintermBank, table: int) -> str:
    """Its word has a bit for each class that is favoured; if votes are signed, a top bit says "no match"."""
    rows = slice(bank.starts[table], bank.starts[table + 1])
    words = np.pad(bank.entries[rows], ((0, 0), (0, int(bank.signed))))
    otherwise = np.arange(words.shape[1]) == bank.classes
    return _case_module(name, bank.wires.shape[1], bank.minterms[rows], words, otherwise)


def _luts(netlist: Netlist, bank: LutBank, tables: dict[str, list[Net]], primitives: bool) -> Iterator[Vote]:
    votes, lut = VoteDigits.of(bank), f"{netlist.prefix}_lut"
    if not primitives and bank.votes.any():
        netlist.modules[lut] = render("lut.v", name=lut)
    addresses = np.arange(1 << MAX_PINS) % bank.entries.shape[1]
    for table, (name, pins) in enumerate(tables.items()):
        if not bank.votes[table].any():
            continue
        inversions = sum(pin.inverted << place for place, pin in enumerate(pins))
        (entries,) = hex_words(bank.entries[table, addresses ^ inversions][None] ^ votes.flipped[table])
        wires = [Net(pin.name) for pin in pins] + [ZERO] * (MAX_PINS - len(pins))
        if primitives:
            ports = listed(f".I{place}({wire})" for place, wire in enumerate(wires))
            text = f"LUT6 #(.INIT(64'h{entries})) lut_{name} ({ports}, .O({name}));"
        else:
            text = f"{lut} lut_{name} ({name}, 64'h{entries}, {listed(reversed(wires))});"
        (net,) = netlist.statement(text, wires, [name])
        for index, place in np.argwhere(votes.digits[table]).tolist():
            yield Vote(net ^ (votes.digits[table, index, place] < 0), index, place)


def _filters(netlist: Netlist, bank: FilterBank, tables: dict[str, list[Net]], primitives: bool) -> Iterator[Vote]:
    _, length, classes = bank.entries.shape
    width = index_width(length)
    for entries, (name, pins) in zip(bank.entries, tables.items(), strict=True):
        module = f"{netlist.prefix}_{name}"
        netlist.modules[module] = rom_module(module, entries)
        reads = []
        for read, hashes in enumerate(bank.hashes.tolist()):
            taps = (
                [pin for pin, word in zip(pins, hashes, strict=True) if word >> place & 1] for place in range(width)
            )
            address = [_reduced(netlist, f"{name}_hash{read}_{at}", nets, "^") for at, nets in enumerate(taps)]
            outputs = [f"{name}_read{read}_{index}" for index in range(classes)]
            reads.append(netlist.instance(module, f"{name}_{read}", {"address": address}, "word", outputs))
        for index, nets in enumerate(zip(*reads, strict=True)):
            if bank.combine == "and":
                nets = (_reduced(netlist, f"{name}_{index}", list(nets), "&"),)
            yield from (Vote(net, index) for net in nets)


def _minterm_lists(
    netlist: Netlist, bank: MintermBank, tables: dict[str, list[Net]], primitives: bool
) -> Iterator[Vote]:
    for table, (name, pins) in enumerate(tables.items()):
        module = f"{netlist.prefix}_{name}"
        netlist.modules[module] = _minterm_module(module, bank, table)
        outputs = [f"{name}_{index}" for index in range(bank.classes)] + [f"{name}_miss"] * bank.signed
        word = netlist.instance(module, name, {"address": pins}, "word", outputs)
        for index in range(bank.classes):
            yield Vote(word[index], index, int(bank.signed))
            if bank.signed:
                yield Vote(word[-1], index)


def _reduced(netlist: Netlist, name: str, nets: list[Net], operator: str) -> Net:
    """All the nets combined by an operator, in a tree of as few LUTs as possible."""
    while len(nets) > 1:
        group, nets = nets[:MAX_PINS], nets[MAX_PINS:]
        nets.append(netlist.gate(f"{name}_{len(nets)}" if nets else name, f" {operator} ".join(map(str, group)), group))
    return nets[0] if nets else ZERO


def _case_module(name: str, width: int, addresses: Array, words: Array, otherwise: Array) -> str:
    """A module that gives the listed word at each of the rising addresses, and `otherwise` elsewhere."""
    low = min(width, _INNER_CASE_BITS)
    rows = zip(addresses.tolist(), hex_words(words), strict=True)
    pages = [
        (page, [(address % (1 << low), word) for address, word in entries])
        for page, entries in groupby(rows, key=lambda row: row[0] >> low)
    ]
    (default,) = hex_words(otherwise[None])
    return render("case.v", name=name, width=width, low=low, bits=len(otherwise), pages=pages, default=default)


_BUILDERS = Lowerings[Callable[..., Iterator[Vote]]](
    "parallel Verilog", {LutBank: _luts, FilterBank: _filters, MintermBank: _minterm_lists}
)
