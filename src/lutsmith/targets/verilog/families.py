"""The FPGA families that `synth` knows: their Yosys flow, their cells and their devices."""

from dataclasses import dataclass

from lutsmith.errors import LutsmithError


@dataclass(frozen=True)
class Resources:
    luts: int = 0
    flip_flops: int = 0
    block_rams: int = 0

    def __add__(self, other: Resources) -> Resources:
        return Resources(self.luts + other.luts, self.flip_flops + other.flip_flops, self.block_rams + other.block_rams)


@dataclass(frozen=True)
class Device:
    name: str
    capacity: Resources
    nextpnr: tuple[str, ...] = ()  # the options that select it


@dataclass(frozen=True)
class Family:
    title: str
    command: str
    lut_inputs: int
    block_ram_kbits: int
    cells: dict[str, Resources]  # by a pattern for the cell's type; those that match none take none of these
    devices: tuple[Device, ...]  # tried in this order
    small_devices: tuple[Device, ...] = ()  # used only when asked for


FAMILIES = {
    "xc7": Family(
        "Xilinx 7-series",
        "synth_xilinx -flatten -noiopad -noclkbuf",
        lut_inputs=6,
        block_ram_kbits=18,
        cells={
            r"LUT\d|INV|SRL.*|RAM(32|64)X1S": Resources(luts=1),
            r"RAM(32|64)X1D|RAM128X1S": Resources(luts=2),
            r"RAM(32|64)M|RAM128X1D|RAM256X1S": Resources(luts=4),
            r"FD.*|LD.*": Resources(flip_flops=1),
            r"RAMB18E1": Resources(block_rams=1),
            r"RAMB36E1": Resources(block_rams=2),
        },
        devices=(
            Device("xc7a35t", Resources(20_800, 41_600, 100)),
            Device("xc7a100t", Resources(63_400, 126_800, 270)),
            Device("xc7a200t", Resources(134_600, 269_200, 730)),
            Device("xc7z045", Resources(218_600, 437_200, 1_090)),
        ),
    ),
    "ecp5": Family(
        "Lattice ECP5",
        "synth_ecp5",
        lut_inputs=4,
        block_ram_kbits=18,
        cells={
            r"LUT4": Resources(luts=1),
            r"CCU2C": Resources(luts=2),
            r"TRELLIS_DPR16X4": Resources(luts=6),  # four hold the words and two serve the write port
            r"TRELLIS_FF": Resources(flip_flops=1),
            r"DP16KD|PDPW16KD": Resources(block_rams=1),
        },
        devices=(
            Device("25k", Resources(24_288, 24_288, 56), ("--25k", "--package", "CABGA381")),
            Device("45k", Resources(43_848, 43_848, 108), ("--45k", "--package", "CABGA381")),
            Device("85k", Resources(83_640, 83_640, 208), ("--85k", "--package", "CABGA381")),
        ),
    ),
    "ice40": Family(
        "Lattice iCE40",
        "synth_ice40",
        lut_inputs=4,
        block_ram_kbits=4,
        cells={
            r"SB_LUT4": Resources(luts=1),
            r"SB_DFF.*": Resources(flip_flops=1),
            r"SB_RAM40_4K.*": Resources(block_rams=1),
        },
        devices=(Device("hx8k", Resources(7_680, 7_680, 32), ("--hx8k", "--package", "ct256")),),
        small_devices=(
            Device("hx1k", Resources(1_280, 1_280, 16), ("--hx1k", "--package", "tq144")),
            Device("up5k", Resources(5_280, 5_280, 30), ("--up5k", "--package", "sg48")),
        ),
    ),
}


def find_devices(fpga: str, device: str | None) -> tuple[Family, tuple[Device, ...]]:
    """The family, and the devices to try."""
    if fpga not in FAMILIES:
        raise LutsmithError(f"there is no FPGA family {fpga!r}; choose one of {', '.join(FAMILIES)}")
    family = FAMILIES[fpga]
    known = {one.name: one for one in family.small_devices + family.devices}
    if device is not None and device not in known:
        raise LutsmithError(f"there is no {fpga} device {device!r}; choose one of {', '.join(known)}")
    return family, family.devices if device is None else (known[device],)
