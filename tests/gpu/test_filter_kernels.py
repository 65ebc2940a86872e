"""The filters' GPU kernels, on a GPU or in its stead."""

import numpy as np
import pytest

from support.filters import small_fits
from support.gpu import atomic_types, link_instead_of_launching, on_gpu


def test_the_gpu_learns_the_tables_that_the_cpu_does():
    for device, cpu in zip(on_gpu(small_fits, "cuda"), small_fits("cpu"), strict=True):
        assert device.training.losses == pytest.approx(cpu.training.losses, abs=1e-5)
        assert np.array_equal(device.bias, cpu.bias) and cpu.banks
        for ours, theirs in zip(device.banks, cpu.banks, strict=True):
            assert np.array_equal(ours.wires, theirs.wires) and np.array_equal(ours.entries, theirs.entries)


def test_the_kernels_link_for_a_real_gpu(monkeypatch):
    built = link_instead_of_launching(monkeypatch)
    small_fits("cuda")
    assert set(built) == {"hash_rows", "train_filters"}
    assert atomic_types(built["train_filters"]) == {"integer"}
