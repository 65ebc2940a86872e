"""The microcontrollers that budgets are counted for."""

from typing import NamedTuple

from lutsmith.errors import LutsmithError


class Mcu(NamedTuple):
    instruction_set: int  # which of a piece's costs applies
    flash: int
    ram: int

    @property
    def free_flash(self) -> int:
        """What a boot loader and a sketch's serial port leave."""
        return self.flash - 4096

    @property
    def free_ram(self) -> int:
        """What a sketch's serial port and labels leave."""
        return self.ram - 384


# The Cortex chips are those of the boards that `profile` emulates.
MCUS = {
    "atmega328p": Mcu(0, 32 << 10, 2 << 10),
    "cortex-m0": Mcu(1, 256 << 10, 16 << 10),
    "cortex-m3": Mcu(1, 4 << 20, 4 << 20),
}


def check_mcu(name: str) -> str:
    """The name as `MCUS` spells it."""
    if name.lower() not in MCUS:
        raise LutsmithError(f"there is no chip {name!r}; choose one of {', '.join(MCUS)}")
    return name.lower()
