"""What the model says about each table's wires, in the plainest Verilog, for proofs to compare against.

It shares nothing with the emitter but the names of the wires and which tables are built upside down. Those
are only hints: if one were wrong, the proof would fail.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lutsmith.lower.fpga.banks import VoteDigits
from lutsmith.model import UNWIRED, Array, FilterBank, Lowerings, LutBank, MintermBank, Network
from lutsmith.targets.verilog.layout import hex_words, index_width
from lutsmith.targets.verilog.syntax import Format, joined

_ZERO = "1'b0"

Weights = dict[int, int]  # class -> what a set wire adds to its score


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[int]  # that it depends on
    helpers: list[str]  # statements that the expressions need
    wires: dict[str, tuple[str, Weights]]  # the core's wire -> the expression that it must equal, and its votes
    constants: Weights  # what the table adds whatever its wires say


def reference_bits(network: Network, lane: int) -> Iterator[str]:
    """Statements that define `valid{column}` and `bit{number}` from `codes`, in numbers too wide to wrap."""
    inputs, bits, used = network.inputs, network.bits, network.wired_bits()
    width = (
        Format.spanning(-1, inputs.lowest, inputs.highest, *bits.sum_range(inputs.codes)).width + 1 if len(used) else 0
    )

    def number(value: int) -> str:
        return f"{'-' * int(value < 0)}{width}'sd{abs(value)}"

    for column in np.unique(bits.columns[used]).tolist():
        code, least, most = f"code{column}", inputs.lowest[column], inputs.highest[column]
        field = f"codes[{column * lane} +: {lane}]"
        yield f"wire signed [{width - 1}:0] {code} = {field if lane == 8 else f'$signed({field})'};"
        yield f"wire valid{column} = {code} >= {number(least)} && {code} <= {number(most)};"
    for bit in used.tolist():
        terms = zip(bits.signs[bit], bits.columns[bit], strict=True)
        total = " ".join(f"{'+' if sign > 0 else '-'} code{column}" for sign, column in terms if sign)
        yield f"wire bit{bit} = {total} {'==' if bits.equals[bit] else '>='} {number(bits.constants[bit])};"


def reference_tables(network: Network) -> list[Table]:
    tables: list[Table] = []
    for bank in network.banks:
        for wires in bank.wires:
            name, pins = f"t{len(tables)}", joined(_ZERO if wire == UNWIRED else f"bit{wire}" for wire in wires)
            columns = np.unique(network.bits.columns[wires[wires != UNWIRED]]).tolist()
            tables.append(Table(name, columns, [f"wire [{len(wires) - 1}:0] {name}_tuple = {pins};"], {}, {}))
        for table, found in enumerate(tables[-len(bank.wires) :]):
            _DESCRIPTIONS[bank](found, bank, table)
    return tables


def _constant(bits: Array) -> str:
    return f"{len(bits)}'h{hex_words(bits[None])[0]}"


def _describe_lut(found: Table, bank: LutBank, table: int) -> None:
    entries, (flipped,) = bank.entries[table], VoteDigits.of(bank.take(np.array([table]))).flipped
    weights = {index: vote for index, vote in enumerate(bank.votes[table].tolist()) if vote}
    if flipped:
        found.constants.update(weights)
        weights = {index: -vote for index, vote in weights.items()}
    if weights:
        found.helpers.append(f"wire [{len(entries) - 1}:0] {found.name}_entries = {_constant(entries)};")
        found.wires[found.name] = f"{'!' * int(flipped)}{found.name}_entries[{found.name}_tuple]", weights


def _describe_filter(found: Table, bank: FilterBank, table: int) -> None:
    name, length = found.name, bank.entries.shape[1]
    width = index_width(length)
    for read, words in enumerate(bank.hashes):
        terms = " ^ ".join(f"({name}_tuple[{pin}] ? {width}'d{word} : {width}'d0)" for pin, word in enumerate(words))
        found.helpers.append(f"wire [{width - 1}:0] {name}_hash{read} = {terms};")
    for index, entries in enumerate(bank.entries[table].T):
        found.helpers.append(f"wire [{length - 1}:0] {name}_entries{index} = {_constant(entries)};")
        reads = [f"{name}_entries{index}[{name}_hash{read}]" for read in range(len(bank.hashes))]
        if bank.combine == "and" and len(reads) > 1:
            found.wires[f"{name}_{index}"] = " && ".join(reads), {index: 1}
        else:
            found.wires.update({f"{name}_read{read}_{index}": (text, {index: 1}) for read, text in enumerate(reads)})


def _describe_minterms(found: Table, bank: MintermBank, table: int) -> None:
    """A signed vote is `2 * favoured + missed - 1`."""
    name, rows = found.name, slice(bank.starts[table], bank.starts[table + 1])
    tests = [f"{name}_tuple == {bank.wires.shape[1]}'d{minterm}" for minterm in bank.minterms[rows]]
    found.helpers.append(f"wire [{len(tests)}:0] {name}_hits = {joined([*tests, _ZERO])};")
    for index, entries in enumerate(bank.entries[rows].T):
        favoured = f"|({name}_hits & {_constant(np.append(entries, False))})"
        found.wires[f"{name}_{index}"] = favoured, {index: 1 + bank.signed}
    if bank.signed:
        found.wires[f"{name}_miss"] = f"!{name}_hits", dict.fromkeys(range(bank.classes), 1)
        found.constants.update(dict.fromkeys(range(bank.classes), -1))


_DESCRIPTIONS = Lowerings[Callable[[Table, Any, int], None]](
    "the proof", {LutBank: _describe_lut, FilterBank: _describe_filter, MintermBank: _describe_minterms}
)
