"""Verilog-2005 for FPGAs: a parallel and a serial core, and the tools that simulate, prove and measure them."""
