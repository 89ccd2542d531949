PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-all lint compile

# Pip would compile modules that nothing imports, so it compiles none, and Python keeps the bytecode of the rest.
unexport PYTHONDONTWRITEBYTECODE

demo: .venv/core-installed
	$(BIN)/steer-gym demo

test: .venv/dev-installed
	$(MAKE) -j 2 lint compile
	$(BIN)/pytest -q -n 2 -m "not slow"

test-all: test
	$(BIN)/pytest -q -n 2 -m slow

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Or each of pytest's workers would compile the simulator for itself.
compile: .venv/dev-installed
	$(BIN)/steer-gym eval Pursuit seek --episodes 1

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q --no-compile -e .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q --no-compile -c constraints.txt -e ".[dev]"
	touch $@
