"""The microcontrollers that budgets are counted for."""

from typing import NamedTuple

from lutsmith.errors import LutsmithError
from lutsmith.model import Network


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
    "cortex-m4": Mcu(1, 4 << 20, 4 << 20),
}


def mcus_for(network: Network) -> list[str]:
    """The chips that can run a model's code. A spectrum needs 32 bits."""
    return [name for name, mcu in MCUS.items() if mcu.instruction_set or not network.spectrum]


def check_mcu(name: str, network: Network | None = None) -> str:
    """The name as `MCUS` spells it."""
    if name.lower() not in MCUS:
        raise LutsmithError(f"there is no chip {name!r}; choose one of {', '.join(MCUS)}")
    if network and name.lower() not in mcus_for(network):
        raise LutsmithError(f"a spectrum needs a chip of 32 bits; train with --mcu {name} for a model that has none")
    return name.lower()
