"""Everything in an export folder: the core, its wrapper, a test bench and the notes that go with them."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from lutsmith.lower.fpga.circuit import check_stages
from lutsmith.model import Array, Inputs, Network
from lutsmith.runtime.model import Model
from lutsmith.targets.probes import probe_codes
from lutsmith.targets.rules import COMPANDING, code_rule, rule_keys
from lutsmith.targets.verilog.core import Core
from lutsmith.targets.verilog.layout import Layout, index_width
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.parallel import parallel_core
from lutsmith.targets.verilog.serial import serial_core
from lutsmith.targets.verilog.syntax import render

_SHIPPED_ROWS = 64
_STALLED_ROWS = 24
_STALLED_BEATS = 600  # a parallel core's wrapper takes far longer over a wide row than the core does


@dataclass(frozen=True)
class Bench:
    rows: int
    streamed: int  # how many of them go through the wrapper
    stalled: int  # and how many of those with stalls
    cycles: int  # enough for all of it


class Design:
    def __init__(self, network: Network, options: VerilogOptions) -> None:
        self.network, self.options = network, options
        check_stages(network)
        self.layout = Layout.of(network, options.bus_width)
        self.core: Core = (serial_core if options.serial else parallel_core)(network, options, self.layout)
        self.interval = max(self.core.interval, self.layout.beats)  # through the wrapper
        self.wrapper_latency = 1 if options.serial else 2

    @property
    def sources(self) -> list[str]:
        """What synthesis reads."""
        return [f"{self.options.prefix}_{part}.v" for part in ("axis", "core", "parts")]

    @property
    def simulated(self) -> list[str]:
        """What a simulator reads."""
        prefix = self.options.prefix
        return [f"{prefix}_tb.v", *self.sources] + [f"{prefix}_xc7_models.v"] * bool(self.options.primitives)

    @property
    def memories(self) -> list[str]:
        return [name for name in self.core.files if name.endswith(".hex")]

    def circuit_files(self) -> dict[str, str]:
        prefix = self.options.prefix
        queue = -(-(self.core.latency + self.wrapper_latency + 1) // self.interval) + 2  # keeps the core busy
        wrapper = self.render("axis.v", beat_bits=index_width(self.layout.beats), queue_bits=index_width(queue))
        models = {f"{prefix}_xc7_models.v": self.render("xc7_models.v")} if self.options.primitives else {}
        return self.core.files | {f"{prefix}_axis.v": wrapper} | models

    def files(self) -> dict[str, str]:
        prefix, codes, frontend = self.options.prefix, probe_codes(self.network, _SHIPPED_ROWS), self.network.frontend
        files = self.circuit_files() | self.bench_files(codes, echo=False)
        files[f"{prefix}.xdc"] = self.render("constraints.xdc")
        files["vivado.tcl"] = self.render("vivado.tcl", sources=self.sources)
        files["README.md"] = self.render(
            "README.md",
            network=self.network,
            bench=self.bench(len(codes)),
            simulated=self.simulated,
            memories=self.memories,
            recipe=frontend.recipe() if frontend else [],
            inputs=_input_rows(self.network.inputs),
            companding=COMPANDING,
        )
        return files

    def bench(self, rows: int) -> Bench:
        stalled = min(rows, _STALLED_ROWS, max(2, _STALLED_BEATS // self.layout.beats))
        streamed = rows if self.options.serial else stalled
        stalls = stalled * (self.layout.beats // 2 + 8)
        cycles = max(rows, streamed * (self.interval + 1) + stalls) + self.interval + self.core.latency + 64
        return Bench(rows, streamed, stalled, cycles)

    def bench_files(self, codes: Array, echo: bool) -> dict[str, str]:
        """A test bench for these rows. With `echo`, it also prints every result."""
        prefix, scores = self.options.prefix, Model(self.network).compiled.scores(codes, 1)
        return {
            f"{prefix}_tb.v": self.render("bench.v", bench=self.bench(len(codes)), echo=echo),
            f"{prefix}_rows.hex": self.layout.row_lines(codes),
            f"{prefix}_expected.hex": self.layout.result_lines(scores),
        }

    def render(self, template: str, **values: Any) -> str:
        shared = {"p": self.options.prefix, "options": self.options, "layout": self.layout, "core": self.core}
        return render(template, wrapper_latency=self.wrapper_latency, **shared, **values)


def _input_rows(inputs: Inputs) -> list[tuple[str, str | None, list[object]]]:
    """For the README: the columns, their name and their conversion, with runs of unnamed equals as one."""
    keys, names = rule_keys(inputs).tolist(), inputs.names or (None,) * len(inputs)
    rows = []
    for (name, _), run in groupby(range(len(inputs)), key=lambda column: (names[column], keys[column])):
        first, *others = run
        fields = [f"`{code_rule(inputs, first)}`", inputs.low[first], inputs.high[first], inputs.blank[first]]
        rows.append((f"{first} to {others[-1]}" if others else str(first), name, fields))
    return rows
