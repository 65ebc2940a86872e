"""The parallel core: a row in and a result out in every cycle."""

from lutsmith.lower.fpga.circuit import STAGES, Circuit
from lutsmith.model import Network
from lutsmith.targets.verilog.argmax import build_argmax
from lutsmith.targets.verilog.core import Core
from lutsmith.targets.verilog.counting import build_counting
from lutsmith.targets.verilog.encoder import build_encoder
from lutsmith.targets.verilog.layout import Layout
from lutsmith.targets.verilog.netlist import Netlist
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.syntax import render
from lutsmith.targets.verilog.tables import build_tables


def parallel_core(network: Network, options: VerilogOptions, layout: Layout) -> Core:
    prefix, primitives = options.prefix, options.primitives is not None
    netlist, circuit = Netlist(prefix), Circuit(network)
    bits = build_encoder(netlist, network.inputs, circuit, layout.lane)
    netlist.stage = "tables"
    votes = list(build_tables(netlist, network, bits, primitives))
    netlist.stage = "counting"
    scores = build_counting(netlist, circuit, votes, primitives)
    netlist.stage = "argmax"
    index = build_argmax(netlist, scores)

    digits = [net for score in scores for net in score]
    steps, outputs = netlist.pipelined(options.pipeline, index + digits)
    cuts = [step.level.stage for step in steps if step.registered]
    values = {"p": prefix, "layout": layout, "netlist": netlist, "steps": steps, "latency": len(cuts)}
    files = {
        f"{prefix}_core.v": render(
            "parallel_core.v",
            index=outputs.wires(index),
            scores=outputs.wires(digits),
            taps=netlist.read_taps(),
            unread=netlist.unread(index + digits),
            **values,
        ),
        f"{prefix}_parts.v": render("parallel_parts.v", **values),
    }
    return Core(files, {stage: cuts.count(stage) for stage in STAGES}, 1, len(steps))
