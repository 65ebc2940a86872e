"""The largest inputs that lutsmith accepts. Anything past these is refused before any work."""

from lutsmith.errors import LutsmithError

MAX_ROWS = 1_000_000_000
MAX_FEATURES = 1_000_000
MAX_CLASSES = 10_000
MAX_CATEGORIES = 10_000
MAX_BITS = 16_000_000
MAX_BANKS = 1000
MAX_TABLES = 1_000_000
MAX_MODEL_BYTES = 1 << 30  # in memory, where a table entry takes a byte
MAX_TRAINING_BYTES = 4 << 30  # of counters, or of latent entries with their optimiser state
MAX_TUPLE_SIZE = 64  # a tuple is one machine word
MAX_HASHES = 16
MAX_ENTRIES = 1 << 16  # per filter, so that an address is 16 bits
MAX_PINS = 6  # a directly addressed table is one machine word, and one FPGA LUT
MAX_TERMS = 4
MAX_CHANNELS = 1024
MAX_WINDOW = 16_384  # keeps every window feature within 31 bits
MAX_SOUND_WINDOW = 32_768
MAX_FRAME = 1024  # samples in one FFT
MAX_FRAMES = 64  # of a spectrum, so that a bit's history over a window is one machine word
MAX_BANDS = 512
MIN_RATE, MAX_RATE = 1e-6, 10**12  # samples a second
MAX_FILE_BYTES = 1 << 30  # of one picture, sound, workbook, or JSON or MATLAB file
MAX_LOG_BYTES = 8 << 30  # of one recording in text
MAX_LINE_CHARACTERS = 1 << 26


def check_limit(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise LutsmithError(f"{count:,} {what} is more than the limit of {limit:,}; {remedy}")
