# Each target sets up what it needs in .venv. Only Python 3.11 or later and a C compiler must be there already.
PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell find src/lutsmith/kernels -name '*.py')

.PHONY: demo test lint setup

demo: .venv/demo-ready .venv/kernels-fresh
	$(BIN)/lutsmith demo

test: setup .venv/kernels-fresh
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/test-ready

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/demo-ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[hardware]'
	touch $@

# PyTorch is the reference that gradients are checked against, so the tests hold it at one version.
.venv/test-ready: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile torch==2.13.0 --editable '.[test,lint]'
	touch $@

# Numba's cache notices an edit to a kernel, but not one to a helper in another file.
.venv/kernels-fresh: $(KERNELS) | $(BIN)/pip
	find src -name '*.nb[ic]' -delete
	touch $@
