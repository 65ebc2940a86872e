"""What `lutsmith train` measured on rows that the model had not seen."""

from typing import Annotated

import msgspec

from lutsmith.limits import MAX_CLASSES, MAX_ROWS

UNKNOWN = -1  # the true class of a row whose label training never saw

_Class = Annotated[int, msgspec.Meta(ge=UNKNOWN, lt=MAX_CLASSES)]
_Rows = Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)]


class Trial(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Lets later commands recognise the training data, and show an honest score for it."""

    digest: str  # of the training data
    confusion: tuple[tuple[_Class, _Class, _Rows], ...] = ()  # true class, predicted class, rows
    held: bytes = b""  # zlib of a bit for each training row, set if it was scored; empty for a separate test set
    refitted: bool = False  # whether the model was then trained again, on the held rows too
    # How many groups the scored rows fall in, and how many groups of equal size would say as much. 0 if unknown.
    groups: Annotated[int, msgspec.Meta(ge=0, le=MAX_ROWS)] = 0
    effective_groups: Annotated[float, msgspec.Meta(ge=0, le=MAX_ROWS)] = 0.0
    folds: Annotated[int, msgspec.Meta(ge=1, le=MAX_ROWS)] = 1  # fits that each scored some of the held rows
