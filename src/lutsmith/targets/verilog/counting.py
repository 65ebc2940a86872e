"""The parallel core's compressor trees, which turn votes into scores."""

from collections.abc import Iterable
from itertools import chain

from lutsmith.model.core import Model
from lutsmith.model.counters import Counter, Group, Heap, plan_counters
from lutsmith.model.heaps import ScoreFormat, heap_constants
from lutsmith.targets.verilog.netlist import ONE, ZERO, Net, Netlist
from lutsmith.targets.verilog.syntax import render
from lutsmith.targets.verilog.tables import Vote


def build_counting(netlist: Netlist, model: Model, votes: Iterable[Vote], primitives: bool) -> list[list[Net]]:
    """The digits of each class's `score - offset`, least significant first."""
    width = ScoreFormat.of(model).width
    trees = [_Tree(netlist, f"c{index}", width, primitives) for index in range(len(model.labels))]
    for tree, constant in zip(trees, heap_constants(model).tolist(), strict=True):
        for place in range(width):
            tree.plain[place] += [ONE] * (constant >> place & 1)
    for vote in votes:
        if vote.place < width:
            tree = trees[vote.index]
            (tree.inverted if vote.net.inverted else tree.plain)[vote.place].append(Net(vote.net.name))
    return [tree.compressed() for tree in trees]


def port_name(place: int, inverted: bool) -> str:
    """A counter's ports are named after the weight of their bits."""
    return f"{'not_' * inverted}w{1 << place}"


class _Tree:
    def __init__(self, netlist: Netlist, name: str, width: int, primitives: bool) -> None:
        self.netlist, self.name, self.primitives = netlist, name, primitives
        self.plain: list[list[Net]] = [[] for _ in range(width)]
        self.inverted: list[list[Net]] = [[] for _ in range(width)]

    def compressed(self) -> list[Net]:
        heap = Heap(tuple(map(len, self.plain)), tuple(map(len, self.inverted)))
        for number, (column, counter) in enumerate(chain.from_iterable(plan_counters(heap))):
            self._add(f"{self.name}_{number}", column, counter)
        return [nets[0] if nets else ZERO for nets in self.plain]

    def _add(self, name: str, column: int, counter: Counter) -> None:
        """A counter takes the oldest bits, so that it waits for no other counter of its level."""
        inputs = {}
        for place, inverted, count in _ports(counter):
            nets = (self.inverted if inverted else self.plain)[column + place]
            inputs[port_name(place, inverted)] = nets[:count]
            del nets[:count]
        module = f"{self.netlist.prefix}_count_{_spelt(counter)}"
        if module not in self.netlist.modules:
            self.netlist.modules[module] = counter_module(module, counter, self.primitives)
        outputs = [f"{name}_w{1 << column + place}" for place in range(counter.outputs)]
        digits = self.netlist.instance(module, name, inputs, "sum", outputs)
        for nets, digit in zip(self.plain[column:], digits, strict=False):
            nets.append(digit)


def _ports(counter: Counter) -> list[tuple[int, bool, int]]:
    """The place of each port, whether it is inverted, and its width."""
    return [
        (place, flag, count)
        for place, plain, inverted in counter.demands
        for flag, count in ((False, plain), (True, inverted))
        if count
    ]


def _spelt(counter: Counter) -> str:
    """Its heights from the top, as the literature names counters; `5n2` has two of five bits inverted.
    A last `l` marks one that is made of LUTs alone."""
    columns = zip(counter.heights, counter.inverted, strict=True)
    heights = [f"{height}n{inverted}" if inverted else str(height) for height, inverted in columns]
    return "_".join(reversed(heights)) + "l" * (not counter.chained)


def counter_module(name: str, counter: Counter, primitives: bool) -> str:
    pins: list[list[str]] = [[] for _ in counter.heights]  # each column's plain bits, then its inverted ones
    for place, inverted, count in _ports(counter):
        pins[place] += [f"{'~' * inverted}{port_name(place, inverted)}[{pin}]" for pin in range(count)]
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
        ports=[(port_name(place, inverted), count) for place, inverted, count in _ports(counter)],
        groups=groups,
        addends=addends,
        carry_in=carry_in,
        primitives=primitives and counter.chained and counter.outputs > 2,
    )


def _truth_tables(group: Group) -> list[int]:
    """For each digit of the group's count, its value at every combination of the ones and then the twos."""
    counts = [pins.bit_count() + (pins >> group.ones).bit_count() for pins in range(1 << group.ones + group.twos)]
    return [
        sum((count >> digit & 1) << pins for pins, count in enumerate(counts)) for digit in range(len(group.addends))
    ]
