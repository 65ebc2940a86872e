"""The GPU kernels of learned wiring, on a GPU or in its stead."""

import numpy as np
import pytest

from lutsmith import LUTClassifier, LutsmithError
from lutsmith.learn.lut.cuda.backend import tables_together

from support.gpu import atomic_types, link_instead_of_launching, on_gpu
from support.wiring import digit_scores, side_by_side, swept_network, varied_rows


def test_the_gpu_varies_rows_as_the_cpu_does():
    for gpu, cpu in zip(on_gpu(varied_rows, "cuda"), varied_rows("cpu"), strict=True):
        assert np.array_equal(gpu, cpu)
        assert len(np.unique(cpu, axis=0)) >= 40


def test_the_gpu_learns_the_tables_that_the_cpu_does():
    _, gpu, gpu_loss = on_gpu(swept_network, "cuda")
    before, cpu, cpu_loss = swept_network("cpu")
    assert (cpu.wires != before.wires).any() and (cpu.votes != before.votes).any(), "the run must choose both"
    for name in ("wires", "truths", "votes", "bias"):
        assert np.array_equal(getattr(gpu, name), getattr(cpu, name)), name
    assert gpu.importance == pytest.approx(cpu.importance, rel=1e-3)
    assert gpu_loss == pytest.approx(cpu_loss)


def test_refitting_32_tables_side_by_side_is_as_good_as_one_at_a_time():
    tables = 9216
    assert tables_together(tables - 1) < tables_together(tables) == tables_together(10 * tables) == 32

    def holds(scores, count):
        accuracy, loss = digit_scores("cpu", count)
        return scores[0] > accuracy - 0.015 and scores[1] < 1.1 * loss

    widest, too_wide = on_gpu(side_by_side, tables, compiled=True)
    assert holds(widest, tables)
    assert not holds(too_wide, 256), "overshooting must show in these scores"


def test_the_kernels_link_for_a_real_gpu(monkeypatch):
    built = link_instead_of_launching(monkeypatch)
    swept_network("cuda")
    varied_rows("cuda")
    drawing = {"warp_images", "jitter_rows", "encode", "pack_rows", "score_rows", "softmax", "take_columns"}
    assert set(built) == drawing | {"update_tables"}
    assert atomic_types(built["update_tables"]) == {"integer"}


def test_asking_for_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    with pytest.raises(LutsmithError, match="no NVIDIA GPU"):
        LUTClassifier(device="cuda").fit([[0], [1]], [0, 1])
