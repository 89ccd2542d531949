PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test

demo: .venv/core-installed
	$(BIN)/steer-gym demo

test: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n 2

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/core-installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev-installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -c constraints.txt -e ".[dev]"
	touch $@
