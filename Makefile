# Each target sets up what it needs in .venv. Only a C compiler, and uv or any python3, must be there already.
# uv finds or fetches the Python that .python-version names.
UV := $(or $(shell command -v uv),.uv/bin/uv)
BIN := .venv/bin
NEWEST_PYTHON := 3.15
NEWEST := .venv-$(NEWEST_PYTHON)
WORKERS := auto
PYTEST := -m pytest -n $(WORKERS) --dist worksteal
KERNELS := $(shell grep -rlE --include='*.py' 'lutsmith.jit|numba' src)
# uv installs no bytecode, so without this every process that the tests start would compile the libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-core gpu lint resolve setup

demo: .venv/demo-ready .venv/kernels-fresh
	$(BIN)/lutsmith demo

test: setup .venv/kernels-fresh
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST)

# The package without its heavy extras, on the newest Python, for which some of those have no build.
test-core: $(NEWEST)/ready .venv/kernels-fresh
	OMP_NUM_THREADS=1 $(NEWEST)/bin/python $(PYTEST) @tests/core.txt

gpu: setup .venv/kernels-fresh
	$(BIN)/python benchmarks/gpu.py

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every extra must have a solution in wheels on each system. clevercsv builds from source on 3.15.
resolve: | $(UV)
	for python in $$(cat .python-version) $(NEWEST_PYTHON); do \
	    for system in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do \
	        MACOSX_DEPLOYMENT_TARGET=15 $(UV) pip compile --quiet pyproject.toml --all-extras --python-version $$python \
	            --python-platform $$system --only-binary :all: --no-binary clevercsv >/dev/null || exit; \
	        echo "Every extra resolves for Python $$python on $$system."; \
	    done; \
	done

setup: .venv/test-ready

# It runs from the root, since here pyenv would refuse to start a python3 that is not .python-version's.
.uv/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv

.venv/demo-ready: pyproject.toml .venv/pyvenv.cfg
	$(UV) pip install --quiet --python .venv --compile-bytecode --editable '.[hardware]'
	touch $@

.venv/test-ready: pyproject.toml .venv/pyvenv.cfg
	$(UV) pip install --quiet --python .venv --editable '.[test,lint]'
	touch $@

$(NEWEST)/ready: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(NEWEST_PYTHON) $(NEWEST)
	$(UV) pip install --quiet --python $(NEWEST) --editable '.[test-core]'
	touch $@

# Numba's cache notices an edit to a kernel, but not one to a helper in another file.
.venv/kernels-fresh: $(KERNELS) .venv/pyvenv.cfg
	find src -name '*.nb[ic]' -delete
	touch $@
