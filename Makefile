PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

.PHONY: demo test test-oldest lint examples docs benchmark

demo: $(VENV)/.installed
	$(BIN)/jbss demo

test: $(VENV)/.developing
	$(BIN)/pytest -q -n auto

# The lowest versions that pyproject.toml allows; their own deprecation warnings are not ours.
test-oldest: $(VENV)/.developing
	$(BIN)/python -m pip install -q uv
	@oldest=$$(mktemp -d) && trap 'rm -r "$$oldest"' EXIT && \
	$(BIN)/uv venv -q --python $(BIN)/python "$$oldest" && \
	$(BIN)/uv pip compile -q --resolution lowest-direct --extra dask --python "$$oldest" \
		pyproject.toml -o "$$oldest/pins.txt" >/dev/null && \
	$(BIN)/uv pip install -q --python "$$oldest" -c "$$oldest/pins.txt" -e ".[dask]" --group test && \
	"$$oldest/bin/pytest" -q -n auto -W ignore::DeprecationWarning -W ignore::FutureWarning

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

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	touch $@

$(VENV)/.developing: $(VENV)/.installed
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e ".[dask]" --group test --group lint
	touch $@
