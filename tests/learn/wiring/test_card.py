import numpy as np
import pytest

from lutsmith import LUTClassifier, LutsmithError

from support.gpu import compile_instead_of_launching, on_gpu
from support.wiring import swept_network, varied_rows


def test_the_card_varies_rows_as_the_cpu_does():
    for card, cpu in zip(on_gpu(varied_rows, "cuda"), varied_rows("cpu"), strict=True):
        assert np.array_equal(card, cpu)
        assert len(np.unique(cpu, axis=0)) >= 40


def test_the_card_learns_the_tables_that_the_cpu_does():
    _, card, card_difficulty = on_gpu(swept_network, "cuda")
    before, cpu, cpu_difficulty = swept_network("cpu")
    assert (cpu.wires != before.wires).any() and (cpu.votes != before.votes).any(), "the run must choose both"
    for name in ("wires", "truths", "votes", "bias"):
        assert np.array_equal(getattr(card, name), getattr(cpu, name)), name
    assert card.worth == pytest.approx(cpu.worth, rel=1e-3)
    assert card_difficulty == pytest.approx(cpu_difficulty)


def test_the_kernels_compile_for_a_real_card(monkeypatch):
    compiled = compile_instead_of_launching(monkeypatch)
    swept_network("cuda")
    varied_rows("cuda")
    assert set(compiled) == {"warp_images", "jitter_rows", "encode", "pack_rows", "score_rows", "revisit"}
    assert "atom" in compiled["revisit"] and "atom.global.add.f" not in compiled["revisit"]


def test_asking_for_a_missing_card_is_an_error(monkeypatch):
    monkeypatch.setattr("numba.cuda.is_available", lambda: False)
    with pytest.raises(LutsmithError, match="no NVIDIA GPU"):
        LUTClassifier(device="cuda").fit([[0], [1]], [0, 1])
