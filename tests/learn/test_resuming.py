"""An interrupted fit of the papers' networks goes on from its checkpoint, to the same bytes."""

import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits

from lutsmith import CoinClassifier, SoonClassifier, UleenClassifier
from lutsmith.learn.base import checkpoint

DIGITS = load_digits()
ROWS, LABELS = DIGITS.images[:300], DIGITS.target[:300]
ENSEMBLE = UleenClassifier(tuple_size=[6, 8], ensemble="separate", prune=0.3, dropout=0.2, epochs=6)


@pytest.mark.parametrize(
    ("estimator", "epochs_done", "epochs_left"),
    [
        (SoonClassifier(shift=1, epochs=6), 4, 2),
        (ENSEMBLE, 1, 7),
        (ENSEMBLE, 2, 6),
        (ENSEMBLE, 5, 3),
        (CoinClassifier(shift=1, epochs=6), 3, 3),
    ],
)
def test_a_resumed_fit_does_only_the_rest_and_saves_the_same_file(
    estimator, epochs_done, epochs_left, tmp_path, monkeypatch
):
    clone(estimator).fit(ROWS, LABELS).model_.save(tmp_path / "whole.lut")
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_MOST_TIME_SHARE", 1e9)
    offer, offers = checkpoint.Checkpoint.offer, []

    def interrupted(self, state):
        offer(self, state)
        offers.append(state)
        if len(offers) == epochs_done:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint.Checkpoint, "offer", interrupted)
    resumable = clone(estimator).set_params(checkpoint=tmp_path / "state")
    with pytest.raises(KeyboardInterrupt):
        resumable.fit(ROWS, LABELS)
    resumable.fit(ROWS, LABELS).model_.save(tmp_path / "resumed.lut")
    assert len(offers) == epochs_done + epochs_left and not (tmp_path / "state").exists()
    assert (tmp_path / "resumed.lut").read_bytes() == (tmp_path / "whole.lut").read_bytes()
