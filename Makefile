PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/.run
	@$(BIN)/studio

test: .venv/.dev
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(DATA)

ifneq ($(shell command -v uv),)
CREATE := uv venv --quiet --python '>=3.11' .venv
INSTALL := uv pip install --python .venv --compile-bytecode
else
CREATE := $(PYTHON) -m venv .venv
INSTALL := $(BIN)/python -m pip install
endif

.venv/pyvenv.cfg:
	$(CREATE)

.venv/.run: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.run
