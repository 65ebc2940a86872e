"""The parallel core's compressor trees, which turn votes into scores."""

from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import chain, count, product

from lutsmith.lower.fpga.circuit import Circuit
from lutsmith.lower.fpga.counters import Counter, Group, Plan
from lutsmith.targets.verilog.netlist import ONE, ZERO, Net, Netlist
from lutsmith.targets.verilog.syntax import render
from lutsmith.targets.verilog.tables import Vote, table_name

_Column = list[tuple[int, int, Net]]  # depth, order of arrival, bit


def build_counting(netlist: Netlist, circuit: Circuit, votes: Iterable[Vote], primitives: bool) -> list[list[Net]]:
    """The digits of each class's `score - offset`, least significant first."""
    width, classes, sharing = circuit.score.width, circuit.classes, circuit.sharing
    names = [f"c{index}" if index < classes else f"s{index - classes}" for index in range(len(sharing.joins))]
    trees = [_Tree(netlist, name, width, primitives) for name in names]
    for tree, constant in zip(trees, circuit.constants.tolist(), strict=False):
        for place in range(width):
            if constant >> place & 1:
                tree.add(ONE, place)
    shared = set()
    for tree, tables in zip(trees, sharing.tables, strict=True):
        for table in tables.tolist():
            shared.add(net := Net(table_name(table)))
            tree.add(net, 0)
    for vote in votes:
        if vote.place < width and not (vote.place == 0 and vote.net in shared):
            trees[vote.index].add(Net(vote.net.name), vote.place, vote.net.inverted)
    for tree, plan, joins in reversed(list(zip(trees, circuit.counters, sharing.joins, strict=True))):
        tree.compress(plan)
        for index, (place, net) in product(joins, enumerate(tree.digits)):
            if net != ZERO:
                trees[index].add(net, place)
    return [tree.digits for tree in trees[:classes]]


def port_name(place: int, inverted: bool) -> str:
    """A counter's ports are named after the weight of their bits."""
    return f"{'not_' * inverted}w{1 << place}"


class _Tree:
    """One heap. Each column is a queue, with the bits that are ready soonest in front."""

    def __init__(self, netlist: Netlist, name: str, width: int, primitives: bool) -> None:
        self.netlist, self.name, self.primitives = netlist, name, primitives
        self.plain: list[_Column] = [[] for _ in range(width)]
        self.inverted: list[_Column] = [[] for _ in range(width)]
        self.arrivals = count()

    @property
    def digits(self) -> list[Net]:
        return [column[0][-1] if column else ZERO for column in self.plain]

    def add(self, net: Net, place: int, inverted: bool = False) -> None:
        column = (self.inverted if inverted else self.plain)[place]
        heappush(column, (self.netlist.depth(net), next(self.arrivals), net))

    def compress(self, plan: Plan) -> None:
        for number, (column, counter) in enumerate(chain.from_iterable(plan)):
            self._count(f"{self.name}_{number}", column, counter)

    def _count(self, name: str, column: int, counter: Counter) -> None:
        inputs = {}
        for place, inverted, width in _ports(counter):
            queue = (self.inverted if inverted else self.plain)[column + place]
            inputs[port_name(place, inverted)] = [heappop(queue)[-1] for _ in range(width)]
        module = f"{self.netlist.prefix}_count_{_spelt(counter)}"
        if module not in self.netlist.modules:
            self.netlist.modules[module] = counter_module(module, counter, self.primitives)
        outputs = [f"{name}_w{1 << column + place}" for place in range(counter.outputs)]
        digits = self.netlist.instance(module, name, inputs, "sum", outputs)
        for place, digit in zip(range(column, len(self.plain)), digits, strict=False):
            self.add(digit, place)


def _ports(counter: Counter) -> list[tuple[int, bool, int]]:
    """The place of each port, whether it is inverted, and its width."""
    return [
        (place, flag, width)
        for place, plain, inverted in counter.demands
        for flag, width in ((False, plain), (True, inverted))
        if width
    ]


def _spelt(counter: Counter) -> str:
    """Its heights from the top, as the literature names counters; `5n2` has two of five bits inverted.
    A last `l` marks one that is made of LUTs alone."""
    columns = zip(counter.heights, counter.inverted, strict=True)
    heights = [f"{height}n{inverted}" if inverted else str(height) for height, inverted in columns]
    return "_".join(reversed(heights)) + "l" * (not counter.chained)


def counter_module(name: str, counter: Counter, primitives: bool) -> str:
    pins: list[list[str]] = [[] for _ in counter.heights]  # each column's plain bits, then its inverted ones
    for place, inverted, width in _ports(counter):
        pins[place] += [f"{'~' * inverted}{port_name(place, inverted)}[{pin}]" for pin in range(width)]
    carry_in = pins[0].pop(0) if counter.carry_in else ZERO
    joins = [addend for group in counter.groups for addend in group.addends]
    addends = [column.pop(0) if joined else ZERO for column, joined in zip(pins, joins, strict=True)]
    groups = []
    for group in counter.groups:
        span = len(group.addends)
        groups.append((list(chain.from_iterable(pins[:span])), _truth_tables(group)))
        del pins[:span]
    return render(
        "counter.v",
        name=name,
        counter=counter,
        ports=[(port_name(place, inverted), width) for place, inverted, width in _ports(counter)],
        groups=groups,
        addends=addends,
        carry_in=carry_in,
        primitives=primitives and counter.chained and counter.outputs > 2,
    )


def _truth_tables(group: Group) -> list[int]:
    """For each digit of the group's count, its value at every combination of the ones and then the twos."""
    counts = [pins.bit_count() + (pins >> group.ones).bit_count() for pins in range(1 << group.ones + group.twos)]
    return [
        sum((total >> digit & 1) << pins for pins, total in enumerate(counts)) for digit in range(len(group.addends))
    ]
