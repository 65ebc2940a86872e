"""What the kernels of learned wiring work on, on either device."""

from typing import Any, NamedTuple

from lutsmith.jit.compile import Array

PINS = 6
CELLS = 1 << PINS
CANDIDATE_BLOCK = 512  # candidates whose bits, for one row, fill a cache line
CANDIDATE_WORDS = CANDIDATE_BLOCK // 32
ROW_BLOCK = 2048  # rows that are sampled together

# A draft of a table is its six wires and two rivals for them, then its truth, then its entries' momenta.
WIDE = PINS + 2
WIDE_CELLS = 1 << WIDE
TRUTH, MOMENTA = WIDE, WIDE + 1
DRAFT = MOMENTA + CELLS


class Batch(NamedTuple):
    """Rows to learn from, a whole number of blocks."""

    planes: Array  # uint32[bits + 1, blocks, WORDS]; the last bit is always clear
    packed: Array  # uint32[candidate blocks, rows + 1, CANDIDATE_WORDS]: the bits that are searched, row by row
    weights: Array  # float32[rows], summing to 1
    loss: Any = None  # see `Loss.state`


class Tables(NamedTuple):
    wires: Array  # int32[tables, PINS], into the batch's planes
    truths: Array  # int64[tables]: bit i is entry i
    momenta: Array  # int64[tables, CELLS]: each entry's summed loss deltas, with a fading share of earlier batches'
    votes: Array  # int32[tables, classes], each 0 or 1
    bias: Array  # float64[classes]
    importance: Array  # float64[tables]: about how much the loss would rise without the table
    uses: Array  # int32[bits + 1]: pins on each bit
    prices: Array  # float32[bits + 1]: the loss that bringing a bit into use must save


class UpdateParameters(NamedTuple):
    scale: float  # from scores to logits
    samples: int  # rows sampled from each row block
    candidate_blocks: int  # searched for each table
    revotes: bool
    vote_price: float  # the loss that a vote must save
    momentum: float  # the share of an entry's momentum that carries over, if its table keeps its pins
