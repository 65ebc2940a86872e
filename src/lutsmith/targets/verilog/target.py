"""The Verilog target, as the exporter and the verifier see it."""

from lutsmith.targets.base import Target
from lutsmith.targets.verilog.design import Design
from lutsmith.targets.verilog.options import VerilogOptions
from lutsmith.targets.verilog.prove import prove
from lutsmith.targets.verilog.simulate import row_budget, simulate

VERILOG = Target(
    options=VerilogOptions,
    emit=lambda network, options: Design(network, options).files(),
    run=simulate,
    sources=(".v", ".hex"),
    row_budget=row_budget,
    prove=prove,
)
