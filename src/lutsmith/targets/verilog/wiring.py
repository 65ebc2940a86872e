"""The parallel core as Yosys reads it from disk: which module drives which wire, with registers seen through."""

from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from lutsmith.targets.base import Mismatch

Bit = int | str  # as in Yosys's JSON: a wire's number, or "0" or "1"

# The port on each pin of the one cell that a register may hold. Only `in_valid`'s has a reset.
_REGISTERS = {"$dff": {"CLK": "clk", "D": "d", "Q": "q"}, "$sdff": {"CLK": "clk", "SRST": "rst", "D": "d", "Q": "q"}}
_POLARITIES = {"CLK_POLARITY": 1, "SRST_POLARITY": 1, "SRST_VALUE": 0}


@dataclass(frozen=True, eq=False)
class Part:
    """An instance of a module without registers."""

    module: str
    inputs: dict[str, list[Bit]]
    outputs: dict[str, list[Bit]]


def unproved(reason: str) -> Mismatch:
    return Mismatch(f"not proved: {reason}; delete the export and export again")


class Wiring:
    """Making one checks that every path from the inputs to the outputs crosses `latency` registers. The
    core is then the same function as its parts without the registers, that many cycles later."""

    def __init__(self, modules: dict[str, Any], core: str, latency: int) -> None:
        self.parts: list[Part] = []  # each after those that it reads
        self._drivers: dict[Bit, Part] = {}
        self._names = {name: net["bits"] for name, net in modules[core]["netnames"].items()}
        self._sources: dict[Bit, Bit] = {}  # a register's output -> the wire before all registers
        self._delays = dict.fromkeys(self._names["codes"] + self._names["in_valid"], 0)
        for cell in _in_order(list(modules[core]["cells"].values())):
            if cell["type"] in modules:  # only the core and its registers were written out
                self._add_register(cell["connections"], modules[cell["type"]])
            else:
                self._add_part(cell)
        outputs = self._names["out_valid"] + self._names["class_index"] + self._names["scores"]
        if {self._delays.get(bit, latency) for bit in outputs} != {latency}:
            raise unproved(f"an output is not {latency} cycles behind the inputs")
        if self["out_valid"] != self["in_valid"]:
            raise unproved("out_valid does not follow in_valid")

    def __getitem__(self, name: str) -> list[Bit]:
        if name not in self._names:
            raise unproved(f"the core has no wire {name}")
        return self._through(self._names[name])

    def cone(self, outputs: Iterable[Bit], stop: Iterable[Bit] = ()) -> list[Part]:
        """The parts that some wires depend on, looking no further back than the wires in `stop`."""
        seen, waiting, parts = set(stop), list(outputs), set()
        while waiting:
            bit = waiting.pop()
            part = self._drivers.get(bit)
            if bit not in seen and part is not None and part not in parts:
                parts.add(part)
                waiting += _flat(part.inputs)
            seen.add(bit)
        return [part for part in self.parts if part in parts]

    def _through(self, bits: list[Bit]) -> list[Bit]:
        return [self._sources.get(bit, bit) for bit in bits]

    def _add_register(self, ports: dict[str, list[Bit]], module: dict[str, Any]) -> None:
        controls = {name: bits for name, bits in ports.items() if name not in ("d", "q")}
        needed = ("clk", "rst") if self._through(ports["d"]) == self["in_valid"] else ("clk",)
        if not _is_register(module) or controls != {name: self._names[name] for name in needed}:
            raise unproved("a register is more than a delay of one cycle")
        for before, after in zip(ports["d"], ports["q"], strict=True):
            self._sources[after] = self._sources.get(before, before)
            if before in self._delays:
                self._delays[after] = self._delays[before] + 1

    def _add_part(self, cell: dict[str, Any]) -> None:
        if cell["type"].startswith("$"):
            raise unproved("the core has logic outside its parts")
        inputs, outputs = _ports(cell, "input"), _ports(cell, "output")
        delays = {self._delays[bit] for bit in _flat(inputs) if bit in self._delays}
        if len(delays) > 1:
            raise unproved(f"{cell['type']} mixes wires of different rows")
        for delay in delays:  # there is none if the part reads only constants
            self._delays |= dict.fromkeys(_flat(outputs), delay)
        part = Part(cell["type"], {port: self._through(bits) for port, bits in inputs.items()}, outputs)
        self._drivers |= dict.fromkeys(_flat(outputs), part)
        self.parts.append(part)


def _flat(ports: dict[str, list[Bit]]) -> list[Bit]:
    return [bit for bits in ports.values() for bit in bits]


def _ports(cell: dict[str, Any], direction: str) -> dict[str, list[Bit]]:
    return {port: bits for port, bits in cell["connections"].items() if cell["port_directions"][port] == direction}


def _in_order(cells: list[dict[str, Any]]) -> list[dict[str, Any]]:
    drivers = {bit: number for number, cell in enumerate(cells) for bit in _flat(_ports(cell, "output"))}
    reads = {
        number: {drivers[bit] for bit in _flat(_ports(cell, "input")) if bit in drivers}
        for number, cell in enumerate(cells)
    }
    try:
        return [cells[number] for number in TopologicalSorter(reads).static_order()]
    except CycleError:
        raise unproved("the core has a loop") from None


def _is_register(module: dict[str, Any]) -> bool:
    if len(module["cells"]) != 1:
        return False
    (cell,), ports = module["cells"].values(), {name: port["bits"] for name, port in module["ports"].items()}
    pins = {pin: ports.get(port) for pin, port in _REGISTERS.get(cell["type"], {}).items()}
    settings = {name: int(value, 2) for name, value in cell["parameters"].items()}
    return cell["connections"] == pins and all(settings.get(name, due) == due for name, due in _POLARITIES.items())
