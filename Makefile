# `make demo` and `make test` set up all that they need in .venv, given Python 3.11 or later and a C compiler.
PYTHON ?= python3
ROBOT ?= hexapod
ARCH ?= $(shell uname -m)
BIN := .venv/bin
INSTALL := bin/python -m pip install -qq --disable-pip-version-check
PIP := .venv/$(INSTALL)
SOURCES := pyproject.toml setup.py $(wildcard kernels/*/*.pyx kernels/*/*.pxd)
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test test-all lint bench wheel hebi bundle test-vm

demo: .venv/.sim
	$(BIN)/gaitd demo $(ROBOT)

# One worker more than two cores, since many tests wait on a robot in real time.
test: .venv/.dev
	$(BIN)/pytest -n 3 --dist worksteal -m "not system"

# These also need Chromium, systemd-analyze, unshare and the right to make namespaces: see .ci/run.
# loadgroup deals tests out one by one, so the vendors' long ones run side by side.
test-all: wheel hebi test
	$(BIN)/pytest -n 3 --dist loadgroup -m system

# A guest with real systemd and devices, then aarch64. It is too slow for .ci/run: see docs/service.md.
test-vm:
	$(PYTHON) -m tests.vm

# gaitd with its own Python, for a robot's computer: see docs/install.md.
bundle:
	$(PYTHON) scripts/bundle.py $(ARCH) $(EXTRAS) $(if $(CYCLONEDDS),--cyclonedds "$(CYCLONEDDS)")

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint kernels/*/*.pyx kernels/*/*.pxd
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/runtime/control/test_supervisor.py tests/runtime/control/test_skill_runs.py $(foreach each,supervisor transitions phases skill_runs,--cov=gaitd.runtime.control.$(each)) --cov-fail-under=100

bench: .venv/.system
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.sim: $(SOURCES) | $(BIN)/pip
	@echo "Installing gaitd and the simulator in .venv, which takes a minute or two"
	$(PIP) -e ".[sim]"
	touch $@

.venv/.dev: $(SOURCES) | $(BIN)/pip
	@echo "Installing gaitd and its development tools in .venv, which takes a few minutes"
	$(PIP) -e ".[dev]"
	touch $@ .venv/.sim

# mjlab's exporter is one file of a package with gigabytes of dependencies, so it is only unpacked.
.venv/.system: $(SOURCES) | $(BIN)/pip
	$(PIP) -e ".[dev,ray,booster-emulator]"
	$(PIP) --no-deps --no-compile --upgrade --target .venv/exporters mjlab==1.6.1
	touch $@ .venv/.dev .venv/.sim

# The wheel is built from the sdist.
wheel: .venv/.system
	rm -rf dist
	$(BIN)/python -m build >.venv/build.log 2>&1 || { tail -n 40 .venv/build.log; exit 1; }

# HEBI's library needs NumPy 1, so it gets an environment of its own.
hebi: wheel
	$(PYTHON) -m venv --clear .venv-hebi
	.venv-hebi/$(INSTALL) "$$(echo dist/*.whl)[hebi,sim]" pytest pytest-timeout hypothesis msgpack
