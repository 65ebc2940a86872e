"""The parallel core as cells on single wires, sorted into levels and cut by registers.

Every wire is one bit with a name of its own, because event-driven simulators slow down a hundredfold on wide
vectors that are driven bit by bit. Every level of logic becomes a module that synthesis keeps apart, in
which each output reads at most six inputs, so that it maps to at most one LUT.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from lutsmith.lower.fpga.circuit import STAGES

_LEVELS_PER_REGISTER = 3


@dataclass(frozen=True)
class Net:
    """A wire or its inverse. Whatever LUT reads it inverts it free of charge."""

    name: str
    inverted: bool = False

    def __invert__(self) -> Net:
        return Net(self.name, not self.inverted)

    def __xor__(self, invert: object) -> Net:
        return ~self if invert else self

    @property
    def constant(self) -> bool:
        return not self.name

    def __str__(self) -> str:
        return f"1'b{self.inverted:d}" if self.constant else "~" * self.inverted + self.name


ZERO = Net("")
ONE = ~ZERO


@dataclass
class Block:
    """The statements of one level, which become one module."""

    name: str
    inputs: dict[str, None] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Instance:
    module: str
    name: str
    inputs: dict[str, list[Net]]  # port -> nets, least significant first
    port: str
    outputs: list[str]


@dataclass
class Level:
    stage: str
    blocks: dict[str, Block] = field(default_factory=dict)
    instances: list[Instance] = field(default_factory=list)
    reads: set[str] = field(default_factory=set)
    drives: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Step:
    """A level, with the names that wires have there and the wires that are registered after it."""

    level: Level
    suffixes: dict[str, str]
    registered: list[str]  # empty if no register follows

    def wires(self, nets: Iterable[Net | str]) -> list[str]:
        return [name + self.suffixes.get(name, "") for name in map(str, nets)]


class Netlist:
    """Cells are added stage by stage, each after the cells that it reads."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.stage = STAGES[0]
        self.modules: dict[str, str] = {}  # name -> source, of the modules that instances use
        self._levels: dict[str, list[Level]] = {stage: [] for stage in STAGES}
        self._depths: dict[str, dict[str, int]] = defaultdict(dict)
        self._gates: dict[str, Net] = {}
        self._taps: dict[str, int] = {}

    @property
    def levels(self) -> list[Level]:
        return [level for stage in STAGES for level in self._levels[stage]]

    def depth(self, net: Net) -> int:
        """The level of this stage that drives a wire; 0 if an earlier stage does."""
        return self._depths[self.stage].get(net.name, 0)

    def tap(self, name: str, position: int) -> Net:
        self._taps[name] = position
        return Net(name)

    def gate(self, name: str, expression: str, reads: Iterable[Net], note: str = "") -> Net:
        """One LUT. An expression that is already built is shared."""
        if expression not in self._gates:
            statement = f"assign {name} = {expression};" + (f"  // {note}" if note else "")
            (self._gates[expression],) = self.statement(statement, reads, [name])
        return self._gates[expression]

    def statement(self, text: str, reads: Iterable[Net], outputs: list[str], kind: str = "") -> list[Net]:
        """Statements of different kinds get different modules."""
        names = [net.name for net in reads if not net.constant]
        level, depth = self._place(names, outputs)
        block = level.blocks.setdefault(kind, Block(f"{self.stage}{kind}_{depth}"))
        block.inputs.update(dict.fromkeys(names))
        block.outputs += outputs
        block.statements.append(text)
        return list(map(Net, outputs))

    def instance(
        self, module: str, name: str, inputs: dict[str, list[Net]], port: str, outputs: list[str]
    ) -> list[Net]:
        inputs = {key: [self._plain(net) for net in nets] for key, nets in inputs.items()}
        level, _ = self._place([net.name for nets in inputs.values() for net in nets], outputs)
        level.instances.append(Instance(module, f"{self.stage}_{name}", inputs, port, outputs))
        return list(map(Net, outputs))

    def _plain(self, net: Net) -> Net:
        return self.gate(f"not_{net.name}", str(net), [net]) if net.inverted and not net.constant else net

    def _place(self, reads: list[str], outputs: list[str]) -> tuple[Level, int]:
        depths, levels = self._depths[self.stage], self._levels[self.stage]
        depth = 1 + max((depths.get(name, 0) for name in reads), default=0)
        depths.update(dict.fromkeys(outputs, depth))
        if depth > len(levels):
            levels.append(Level(self.stage))
        levels[depth - 1].reads.update(reads)
        levels[depth - 1].drives += outputs
        return levels[depth - 1], depth

    def pipelined(self, registers: int | None, results: Sequence[Net]) -> tuple[list[Step], Step]:
        """The levels with registers spread evenly among them, the last at the outputs; and the view from
        the outputs."""
        levels = self.levels
        count = -(-len(levels) // _LEVELS_PER_REGISTER) if registers is None else min(registers, len(levels))
        cuts = {-(-len(levels) * cut // count) - 1 for cut in range(1, count + 1)}
        last_read = {name: at for at, level in enumerate(levels) for name in level.reads}
        last_read |= {net.name: len(levels) for net in results}
        steps, live, suffixes = [], list(self._taps), dict[str, str]()
        for at, level in enumerate(levels):
            live = [name for name in live + level.drives if last_read.get(name, -1) > at]
            steps.append(Step(level, suffixes, live if at in cuts else []))
            if at in cuts:
                suffixes = dict.fromkeys(live, f"_r{sum(bool(step.registered) for step in steps)}")
        return steps, Step(levels[-1], suffixes, [])

    def unread(self, results: Sequence[Net]) -> list[str]:
        """Wires that lead nowhere, such as carries that can never be set."""
        read = {net.name for net in results}.union(*(level.reads for level in self.levels))
        return [name for level in self.levels for name in level.drives if name not in read]

    def read_taps(self) -> dict[str, int]:
        """Each wire from the `codes` port that something reads, and its position there."""
        read = set[str]().union(*(level.reads for level in self.levels))
        return {name: position for name, position in self._taps.items() if name in read}
