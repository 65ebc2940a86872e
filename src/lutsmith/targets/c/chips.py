"""Building exported C for a microcontroller, and running it on an emulator."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lutsmith.errors import LutsmithError
from lutsmith.lower.mcu.chips import MCUS, check_mcu
from lutsmith.lower.mcu.flash import converts_floats
from lutsmith.lower.mcu.layout import input_type
from lutsmith.lower.mcu.ram import ram_bytes, ram_cause, stack_bytes
from lutsmith.model import Network
from lutsmith.targets.c.emit import render, window_of
from lutsmith.targets.c.harness import Rows, parse_replies, request_bytes, write_harness
from lutsmith.targets.programs import find_program, run_program

_TIMEOUT = 300
_HARNESS_RAM, _ARM_BUFFER = 24, 128
_NS_PER_INSTRUCTION_LOG2 = 6  # the least at which both boards' timers resolve one instruction
_ARM_SCRIPT = """
SECTIONS {
    .text 0 : { KEEP(*(.vectors)) *(.text*) *(.rodata*) }
    . = 0x20000000; /* not on .data, whose address the linker drops with it when it is empty */
    .data : { *(.data*) }
    .bss : { *(.bss*) __heap_start = .; }
}
"""
_AVR_REQUESTS = '.section .progmem.data, "a"\n.global requests\nrequests: .incbin "requests.bin"\n.byte 0\n'


@dataclass(frozen=True)
class Chip:
    name: str
    board: str | None = None  # QEMU's name; the AVR runs on simavr
    timer_hz: int = 0

    @property
    def flash(self) -> int:
        return MCUS[self.name].flash

    @property
    def ram(self) -> int:
        return MCUS[self.name].ram

    @property
    def unit(self) -> str:
        """QEMU does not model cycles."""
        return "instructions" if self.board else "cycles"

    @property
    def ticks_per_unit(self) -> float:
        return self.timer_hz * 2**_NS_PER_INSTRUCTION_LOG2 / 1e9 if self.board else 1

    @property
    def packages(self) -> str:
        return "gcc-arm-none-eabi qemu-system-arm" if self.board else "gcc-avr avr-libc simavr"

    def tool(self, name: str) -> str:
        return find_program(f"arm-none-eabi-{name}" if self.board else f"avr-{name}", self.packages)

    def emulator(self) -> str:
        return find_program("qemu-system-arm" if self.board else "simavr", self.packages)

    def compiler(self) -> list[str]:
        core = [f"-mcpu={self.name}", "-mthumb"] if self.board else [f"-mmcu={self.name}"]
        sections = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
        return [self.tool("gcc"), *core, "-Os", "-std=gnu99", "-ffreestanding", *sections]


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("atmega328p"),
        Chip("cortex-m0", "microbit", 16_000_000),
        Chip("cortex-m3", "mps2-an385", 25_000_000),
        Chip("cortex-m4", "mps2-an386", 25_000_000),
    )
}


def find_chip(name: str, network: Network) -> Chip:
    return CHIPS[check_mcu(name, network)]


def compile_objects(chip: Chip, sources: list[Path], work: Path) -> list[str]:
    objects = [f"{index}.o" for index in range(len(sources))]
    for source, name in zip(sources, objects, strict=True):
        run_program([*chip.compiler(), "-c", source, "-o", name], work, f"compiling {source} for {chip.name}")
    return objects


def linked_size(chip: Chip, objects: list[str], entries: list[str], work: Path) -> tuple[int, int]:
    """Bytes of flash and of static RAM for some functions and all they use, compiler routines included."""
    roots = [f"-Wl,-e,{entries[0]}", *(f"-Wl,-u,{entry}" for entry in entries)]
    command = [*chip.compiler(), "-nostdlib", *roots, *objects, "-lgcc", *["-lm"] * (not chip.board), "-o", "alone.elf"]
    run_program(command + _arm_script(chip, work), work, f"linking for {chip.name}")
    return _size(chip, "alone.elf", work)


def sketch_size(chip: Chip, sources: Path, objects: list[str], network: Network, prefix: str, work: Path) -> int:
    """Bytes of flash for all that the generated sketch calls, and for `predict_float` if that starts from floats."""
    window = window_of(network)
    (work / "calls.c").write_text(render("calls.c", {"p": prefix, "window": window}))
    run_program([*chip.compiler(), "-iquote", sources, "-c", "calls.c"], work, f"compiling for {chip.name}")
    converters = [f"{prefix}_sample"] if window else [f"{prefix}_encode", f"{prefix}_predict_float"]
    predictors = [f"{prefix}_push", f"{prefix}_reset"] if window else ["call_predict"]
    entries = [*predictors, *["call_label"] * network.firmware.labels, *converters * converts_floats(network)]
    return linked_size(chip, ["calls.o", *objects], entries, work)[0]


def ask_chip(
    chip: Chip, sources: Path, objects: list[str], network: Network, prefix: str, requests: Rows, work: Path
) -> Rows:
    messages: list[np.ndarray] = []
    for kind, rows in zip(requests, request_bytes(network, requests), strict=True):
        # An AVR's requests go to several programs, which must not divide a stream.
        streams = np.split(rows, np.flatnonzero(rows[:, 1])[1:]) if kind == "pushes" else None
        messages += [rows] if streams is None else [stream.reshape(1, -1) for stream in streams]
    # From floats, the caller's row is of those, and the codes are a copy on the stack.
    floats = len(network.inputs) * ("floats" in requests)
    harness_ram = _HARNESS_RAM + (2 * _ARM_BUFFER + 16) * bool(chip.board)
    check_fit(chip, "RAM", ram_bytes(network) + 4 * floats + harness_ram, chip.ram, ram_cause(network))
    stack = stack_bytes(network) + floats * input_type(network).itemsize + 4 * len(network.head)
    write_harness(
        work,
        network,
        prefix,
        requests,
        "arm" if chip.board else "avr",
        chip=chip,
        stack_room=stack + 512,
        buffer=_ARM_BUFFER,
    )
    run_program([*chip.compiler(), "-iquote", sources, "-c", "harness.c"], work, "compiling the harness")
    run = _run_arm if chip.board else _run_avr
    return parse_replies(network, requests, run(chip, ["harness.o", *objects], messages, work))


def check_fit(
    chip: Chip, memory: str, needed: int, size: int, remedy: str = "train a smaller model with --flash"
) -> None:
    if needed > size:
        raise LutsmithError(
            f"running this model takes about {needed:,} bytes of {memory}, and the {chip.name} has {size:,}; "
            f"{remedy}, or choose a larger chip"
        )


def _size(chip: Chip, program: str, work: Path) -> tuple[int, int]:
    report = run_program([chip.tool("size"), "-B", program], work, "measuring the program")
    text, data, bss = map(int, report.splitlines()[-1].split()[:3])
    return text + data, data + bss


def _arm_script(chip: Chip, work: Path) -> list[str]:
    if not chip.board:
        return []
    (work / "arm.ld").write_text(_ARM_SCRIPT)
    return ["-T", "arm.ld"]


def _run_arm(chip: Chip, objects: list[str], messages: list[np.ndarray], work: Path) -> bytes:
    link = [*chip.compiler(), "-nostdlib", "-Wl,-e,main", *_arm_script(chip, work), *objects, "-lgcc"]
    run_program([*link, "-o", "harness.elf"], work, f"linking for {chip.name}")
    check_fit(chip, "flash", _size(chip, "harness.elf", work)[0], chip.flash)
    (work / "requests.bin").write_bytes(b"".join(rows.tobytes() for rows in messages))
    silent = [word for device in ("display", "monitor", "serial", "nic") for word in (f"-{device}", "none")]
    command = [chip.emulator(), "-M", str(chip.board), *silent, "-semihosting", "-kernel", "harness.elf"]
    run_program([*command, "-icount", f"shift={_NS_PER_INSTRUCTION_LOG2}"], work, "QEMU", _TIMEOUT)
    return (work / "replies.bin").read_bytes()


def _run_avr(chip: Chip, objects: list[str], messages: list[np.ndarray], work: Path) -> bytes:
    """The requests go in the spare flash, in as many programs as that takes."""
    (work / "requests.s").write_text(_AVR_REQUESTS)

    def link(batch: bytes) -> None:
        (work / "requests.bin").write_bytes(batch)
        run_program([*chip.compiler(), *objects, "requests.s", "-o", "harness.elf"], work, "linking the harness")

    link(b"")
    used = _size(chip, "harness.elf", work)[0] + 2  # flash is aligned to words
    check_fit(chip, "flash", used + max(rows.shape[1] for rows in messages), chip.flash)
    output = ""
    for batch in _batches(messages, chip.flash - used):
        link(batch)
        command = [chip.emulator(), "-m", chip.name, "-f", "16000000", "harness.elf"]
        output += run_program(command, work, "simavr", _TIMEOUT)
    letters = "".join(re.findall(r"<([a-p]+)>", output))
    return bytes.fromhex(letters.translate(str.maketrans("abcdefghijklmnop", "0123456789abcdef")))


def _batches(messages: list[np.ndarray], room: int) -> Iterator[bytes]:
    batch = b""
    for row in (row for rows in messages for row in rows):
        if len(batch) + len(row) > room:
            yield batch
            batch = b""
        batch += row.tobytes()
    yield batch
