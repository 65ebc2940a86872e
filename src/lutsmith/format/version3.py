"""Format version 3, and version 2, which only lacks some kinds of part.

Every key and array name is spelt out here, so no rename in the model can change a file.
"""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, get_args

import msgspec
import numpy as np

from lutsmith.limits import MAX_BANKS, MAX_MODEL_BYTES, MAX_ROWS
from lutsmith.model import (
    Array,
    AudioFrontend,
    Bits,
    ClassHead,
    Evaluation,
    FilterBank,
    Firmware,
    ImageFrontend,
    Inputs,
    Lowerings,
    LutBank,
    MintermBank,
    Network,
    Projections,
    SignalFrontend,
    SlidingBits,
    SlidingTables,
    SoundFrontend,
    Spectrum,
    Stage,
    TabularFrontend,
    Training,
    WindowFrontend,
    WordHead,
)
from lutsmith.model.arrays import require

VERSION = 3

_Shape = Annotated[tuple[Annotated[int, msgspec.Meta(ge=0, le=MAX_MODEL_BYTES)], ...], msgspec.Meta(max_length=8)]
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Rows = Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)]
_Names = tuple[str, ...]


class _Part(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of one part of a network, the type that they make, and the names of its arrays."""

    makes: ClassVar[type]
    arrays: ClassVar[_Names] = ()


class _Kind(_Part, tag_field="kind"):
    """A part that comes in several kinds."""


class _Inputs(_Part):
    makes = Inputs
    arrays = ("kinds", "exponents", "offsets", "low", "high", "blank", "single", "centres", "gains", "precisions")
    shape: _Shape
    axes: _Names
    channels_first: bool
    names: _Names | None
    categories: dict[int, _Names]
    ignored: _Names
    units: dict[int, str]
    missing_words: _Names
    decimal: str


class _Compare(_Kind, tag="compare"):
    makes, arrays = Bits, ("columns", "signs", "equals", "constants")


class _Luts(_Kind, tag="lut"):
    makes, arrays = LutBank, ("wires", "entries", "votes")


class _Filters(_Kind, tag="filter"):
    makes, arrays = FilterBank, ("wires", "hashes", "entries")
    combine: Literal["sum", "and"]


class _Minterms(_Kind, tag="minterm"):
    makes, arrays = MintermBank, ("wires", "starts", "minterms", "entries")
    signed: bool


class _SlidingCompare(_Kind, tag="sliding compare"):
    makes = SlidingBits
    arrays = ("sources", "subtrahends", "orders", "lags", "rectified", "widths", "sums", "constants")
    length: int
    channels: int


class _Spectrum(_Kind, tag="spectrum"):
    makes, arrays = Spectrum, ("edges",)
    length: int
    channels: int
    frame: int
    hop: int
    floor: int
    decay: int
    depth: int


class _Projections(_Kind, tag="projection"):
    makes, arrays = Projections, ("weights", "constants")
    frames: int
    taps: int


class _Sliding(_Kind, tag="sliding"):
    makes, arrays = SlidingTables, ("wires", "delays", "patterns", "spans", "votes", "shifts")


class _ClassHead(_Kind, tag="class"):
    makes, arrays = ClassHead, ("bias",)
    labels: tuple[str | int | float | bool, ...]
    logit_scale: float


class _WordHead(_ClassHead, tag="word"):
    makes = WordHead
    unreported: tuple[int, ...]
    lead: int
    wait: int
    rest: int


class _Frontend(_Kind):
    target: str | None
    group: str | None
    separator: str
    decimal: Literal[".", ","] | None


class _Tabular(_Frontend, tag="tabular"):
    makes = TabularFrontend
    columns: _Names


class _Image(_Frontend, tag="image"):
    makes = ImageFrontend
    height: int
    width: int
    colour: bool
    background: Literal["white", "black"]
    levels: tuple[int, int]


class _Audio(_Frontend, tag="audio"):
    makes = AudioFrontend
    rate: int
    frame: int
    hop: int
    fft: int
    bands: int
    low_hz: int
    high_hz: int
    coefficients: int
    span: int
    steps: int
    trim_db: int


class _Recording(_Frontend):
    channels: _Names
    length: int
    hop: int
    rate: float | None
    columns: _Names
    clock: str | None
    tick: float | None
    sensors: _Names
    line: _Names
    line_is_by_channel: bool
    lows: tuple[float, ...]
    highs: tuple[float, ...]
    faintest: tuple[float, ...]


class _Signal(_Recording, tag="signal"):
    makes = SignalFrontend
    stills: _Names


class _Sound(_Frontend, tag="sound"):
    makes = SoundFrontend
    channels: _Names
    length: int
    hop: int
    rate: int
    longest_clip: _Count
    unreported: _Names


class _Window(_Recording, tag="window"):
    makes = WindowFrontend
    exponents: tuple[int, ...]
    offsets: tuple[int, ...]
    single: tuple[bool, ...]
    blank: tuple[int, ...]


class _Evaluation(_Part):
    makes = Evaluation
    digest: str
    confusion: tuple[tuple[int, int, _Rows], ...]
    held: bytes
    refitted: bool
    groups: _Count
    effective_groups: Annotated[float, msgspec.Meta(ge=0, le=MAX_ROWS)]
    folds: _Rows


class _Training(_Part):
    makes = Training
    method: str
    settings: dict[str, Any]
    class_counts: tuple[_Count, ...]
    losses: tuple[float, ...]
    validation_accuracy: float | None
    evaluation: _Evaluation | None


class _Firmware(_Part):
    makes = Firmware
    mcu: Literal["atmega328p", "cortex-m0", "cortex-m3", "cortex-m4"] | None
    floats: bool
    labels: bool
    flash: _Count | None
    ram: _Count | None


_AnyStage = _Compare | _Luts | _Filters | _Minterms | _SlidingCompare | _Spectrum | _Projections | _Sliding
_AnyFrontend = _Tabular | _Image | _Audio | _Signal | _Sound | _Window
_AnyHead = _ClassHead | _WordHead
_PARTS: tuple[type[_Part], ...] = (_Inputs, _Evaluation, _Training, _Firmware, *get_args(_AnyHead | _AnyFrontend))
_KEYS = {part.makes: part for part in _PARTS}
_STAGES = Lowerings("a model file", {part.makes: part for part in get_args(_AnyStage)})


class _Header(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    inputs: _Inputs
    stages: Annotated[list[_AnyStage], msgspec.Meta(max_length=MAX_BANKS + 1)]
    head: _AnyHead
    frontend: _AnyFrontend | None
    training: _Training
    firmware: _Firmware
    packed: dict[str, _Shape]  # the shapes of the boolean arrays, which are stored eight to a byte


def keys_of(value: Any) -> Any:
    """A part of a network as the header has it. Anything else stays as it is."""
    keys = _STAGES[value] if isinstance(value, Stage) else _KEYS.get(type(value))
    return value if keys is None else keys(*(keys_of(getattr(value, key)) for key in keys.__struct_fields__))


def encode(network: Network) -> tuple[str, dict[str, Array]]:
    stages = {f"stage{number}": stage for number, stage in enumerate(network.stages)}
    parts = {"inputs": network.inputs, "head": network.head, **stages}
    arrays = {f"{at}.{name}": getattr(part, name) for at, part in parts.items() for name in keys_of(part).arrays}
    packed = {name: array.shape for name, array in arrays.items() if array.dtype == np.bool_}
    header = _Header(
        version=VERSION,
        inputs=keys_of(network.inputs),
        stages=list(map(keys_of, network.stages)),
        head=keys_of(network.head),
        frontend=keys_of(network.frontend),
        training=keys_of(replace(network.training, losses=tuple(filter(math.isfinite, network.training.losses)))),
        firmware=keys_of(network.firmware),
        packed=packed,
    )
    header.head.logit_scale = float(header.head.logit_scale)
    text = msgspec.json.encode(header, enc_hook=lambda number: number.tolist()).decode()  # settings may be NumPy's
    return text, arrays | {name: np.packbits(arrays[name], bitorder="little") for name in packed}


def decode(text: str, arrays: dict[str, Array]) -> Network:
    header = msgspec.json.decode(text, type=_Header)
    total = sum(math.prod(max(1, side) for side in shape) for shape in header.packed.values())
    require(total <= MAX_MODEL_BYTES, f"its tables have more than {MAX_MODEL_BYTES:,} entries")
    for name, shape in header.packed.items():
        count, stored = math.prod(shape), arrays.get(name, np.empty(0))
        require(stored.dtype == np.uint8 and stored.shape == (-(-count // 8),), f"{name} has the wrong length")
        arrays[name] = np.unpackbits(stored, count=count, bitorder="little").view(np.bool_).reshape(shape)

    def made(keys: Any, at: str = "") -> Any:
        if not isinstance(keys, _Part):
            return keys
        require(all(f"{at}.{name}" in arrays for name in keys.arrays), f"part of {at} is missing")
        values = {key: made(value) for key, value in msgspec.structs.asdict(keys).items()}
        return keys.makes(**values, **{name: arrays.pop(f"{at}.{name}") for name in keys.arrays})

    stages = tuple(made(stage, f"stage{number}") for number, stage in enumerate(header.stages))
    inputs, head = made(header.inputs, "inputs"), made(header.head, "head")
    require(not arrays, "it holds arrays that belong to no part of the model")
    return Network(inputs, stages, head, made(header.frontend), made(header.training), made(header.firmware))
