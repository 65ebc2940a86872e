"""Choices about the exported circuit."""

from typing import Literal

from lutsmith.errors import LutsmithError
from lutsmith.targets.base import Options

BUS_WIDTHS = tuple(8 << power for power in range(8))


class VerilogOptions(Options, frozen=True, forbid_unknown_fields=True, kw_only=True):
    architecture: Literal["parallel", "serial"] = "parallel"
    bus_width: int = 32  # of the AXI4-Stream input
    pipeline: int | None = None  # parallel: register stages, at most one for each level of logic
    primitives: Literal["xc7"] | None = None  # parallel: instantiate this family's LUTs and carry chains
    minterms: Literal["ram", "logic"] = "ram"  # serial: where minterm lists are kept

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bus_width not in BUS_WIDTHS:
            raise LutsmithError(f"the bus width must be a power of two from 8 to 1024, not {self.bus_width}")
        if self.pipeline is not None and self.pipeline < 0:
            raise LutsmithError(f"a pipeline has 0 or more register stages, not {self.pipeline}")
        if self.serial and (self.pipeline is not None or self.primitives):
            raise LutsmithError("the serial architecture has a fixed pipeline and no primitives; drop that option")
        if not self.serial and self.minterms != "ram":
            raise LutsmithError("only the serial architecture has a choice of where to keep minterms")

    @property
    def serial(self) -> bool:
        return self.architecture == "serial"
