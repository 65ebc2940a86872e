"""What the kernels of learned wiring work on, on either device."""

from typing import NamedTuple

from lutsmith.kernels.compile import Array

PINS = 6
CELLS = 1 << PINS
SLAB = 512  # candidates whose bits, for one row, fill a cache line
SLAB_WORDS = SLAB // 32
STRIPE = 2048  # rows that are sampled together

# A draft of a table is its six wires and two rivals for them, then its truth, then its leanings.
WIDE = PINS + 2
WIDE_CELLS = 1 << WIDE
TRUTH, LEANINGS = WIDE, WIDE + 1
DRAFT = LEANINGS + CELLS

UNIT = 2.0**29  # pulls are summed as integers; they are at most 2 in all
LEAST_ODDS = 1e-20


class Pool(NamedTuple):
    """Rows to learn from, a whole number of blocks."""

    planes: Array  # uint32[bits + 1, blocks, WORDS]; the last bit is always clear
    packed: Array  # uint32[slabs, rows + 1, SLAB_WORDS]: the bits that are searched, row by row
    targets: Array  # int32[rows]
    weights: Array  # float32[rows], summing to 1
    odds: Array  # float32[classes, rows]: exp(logit), up to a factor for each row
    all_odds: Array  # float32[rows]: their sum


class Tables(NamedTuple):
    wires: Array  # int32[tables, PINS], into the pool's planes
    truths: Array  # int64[tables]: bit i is entry i
    leanings: Array  # int64[tables, CELLS]: each entry's pull, with a fading memory of earlier pools
    votes: Array  # int32[tables, classes], each 0 or 1
    bias: Array  # float64[classes]
    worth: Array  # float64[tables]: about how much the loss would rise without the table
    uses: Array  # int32[bits + 1]: pins on each bit
    prices: Array  # float32[bits + 1]: the loss that bringing a bit into use must save


class Rules(NamedTuple):
    scale: float  # from scores to logits
    samples: int  # rows sampled from each stripe
    slabs: int  # searched for each table
    revotes: bool
    vote_price: float  # the loss that a vote must save
    memory: float  # the share of an entry's leaning that carries over, if its table keeps its pins
