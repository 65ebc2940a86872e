"""The model as plain data, and what it means. It needs NumPy only."""

from lutsmith.model.arrays import Array
from lutsmith.model.frontend import (
    AudioFrontend,
    Frontend,
    ImageFrontend,
    RecordingFrontend,
    SignalFrontend,
    SoundFrontend,
    TabularFrontend,
    WindowFrontend,
)
from lutsmith.model.heads import ClassHead, Label, WordHead
from lutsmith.model.inputs import Inputs, Kind
from lutsmith.model.network import Network
from lutsmith.model.stages.bank import UNWIRED, Bank
from lutsmith.model.stages.base import Lowerings, Stage, Values
from lutsmith.model.stages.compare import Bits
from lutsmith.model.stages.filters import FilterBank
from lutsmith.model.stages.luts import LutBank
from lutsmith.model.stages.minterms import MintermBank
from lutsmith.model.stages.projections import Projections
from lutsmith.model.stages.sliding_bits import SAMPLE_RANGE, SlidingBits
from lutsmith.model.stages.sliding_tables import SlidingTables
from lutsmith.model.stages.spectrum import Spectrum
from lutsmith.model.training import Evaluation, Firmware, Training
