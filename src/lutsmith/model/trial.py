"""What `lutsmith train` measured on rows that it held out."""

import msgspec


class Trial(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Lets later commands recognise the training data, and show an honest score for it."""

    digest: str  # of the training data
    seed: int = 0
    share: float = 0.0  # of that data which was held out; 0 if the test rows came from elsewhere
    refitted: bool = False  # whether the model was then trained again, on all of the data
    confusion: tuple[tuple[int, int, int], ...] = ()  # (true class or -1 if unknown, predicted class, rows)
