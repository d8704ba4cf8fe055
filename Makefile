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

# The newest Python for which every dependency has a wheel. onnxruntime has none for 3.14 on an Intel Mac or macOS 13.
MAC := $(shell sw_vers -productVersion 2>/dev/null)
NEWEST := $(if $(and $(MAC),$(filter x86_64 13.%,$(shell uname -m) $(MAC))),13,14)

# Wheels are preferred: a dependency's latest version often has none for an older system, and would need a compiler.
ifneq ($(shell command -v uv),)
PYTHON ?= >=3.11,<=3.$(NEWEST).99
CREATE = uv venv --quiet --python '$(PYTHON)' .venv
INSTALL := uv pip install --python .venv --compile-bytecode --only-binary :all:
else
IS_SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $(NEWEST)))
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c '$(IS_SUPPORTED)' 2>/dev/null && echo $$p && break; done)
CREATE = $(or $(PYTHON),$(error Install Python 3.11 to 3.$(NEWEST), or uv, which fetches one)) -m venv .venv
INSTALL := $(BIN)/python -m pip install --prefer-binary
endif

.venv/pyvenv.cfg:
	$(CREATE)

.venv/.run: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml | .venv/pyvenv.cfg
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.run
