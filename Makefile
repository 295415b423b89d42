PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint examples docs benchmark

demo: $(VENV)/.installed
	$(BIN)/jbss demo

test: $(VENV)/.developing
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

examples: $(VENV)/.installed
	@scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && cd "$$scratch" && \
	export PATH="$(BIN):$$PATH" && \
	for example in "$(CURDIR)"/examples/*.py; do python "$$example" || exit; done

docs: $(VENV)/.installed
	$(BIN)/python docs/make_commands.py
	$(BIN)/python docs/make_signatures.py

benchmark: $(VENV)/.developing
	$(BIN)/python examples/benchmarks $(SECTIONS)

$(VENV)/.installed: pyproject.toml .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/python -m pip install -q -e ".[dask]" --group test --group lint
	touch $@
