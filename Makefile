# Needs Python 3.11 or newer. Each target installs what else it needs, into .venv and the user's cache.
# ARGS goes to the target's command: `make dev ARGS=--kafka`, `make test ARGS="-k lease"`.

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Tests mostly wait, so several files run at once, each process with servers of its own. WORKERS=0 runs them in turn.
WORKERS ?= 3
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile
# It brings its own Node.js, so it stays out of .venv. The variable keeps it from asking about newer versions.
PYRIGHT := PYRIGHT_PYTHON_IGNORE_WARNINGS=1 $(BIN)/uv tool run --quiet --python $(BIN)/python \
	--from "pyright[nodejs]==1.1.414" pyright --pythonpath $(BIN)/python

# Tests start hundreds of processes, and each would compile all of its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: dev install test test-long drill bench lint lock snapshots

dev: $(INSTALLED)
	$(BIN)/duetime dev examples.hello:app $(ARGS)

install: $(INSTALLED)

test: $(INSTALLED)
	$(PYTEST) -m "not long" $(ARGS)

# A drill judges lateness, so it gets the machine to itself. Status 5 means that ARGS picked no test of a part.
test-long: $(INSTALLED)
	$(PYTEST) -m long --ignore tests/drill $(ARGS) || [ $$? = 5 ]
	$(BIN)/pytest -m long tests/drill $(ARGS) || [ $$? = 5 ]

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

# Up to two hours, and needs libfaketime. `make drill ARGS=--help` shows how to run less.
drill: $(INSTALLED)
	$(BIN)/python -m tests.drill $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYRIGHT) tests/sdk/tasks/typed_tasks.py
	$(BIN)/lint-imports

# Records the public interface, which tests then hold to.
snapshots: $(INSTALLED)
	$(BIN)/python -m tests.release.interface

# Keeps the versions that are locked already. `make lock ARGS=--upgrade` moves them.
lock: | $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--generate-hashes --custom-compile-command "make lock" --quiet --output-file requirements.txt $(ARGS)

$(INSTALLED): pyproject.toml requirements.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --require-hashes --requirement requirements.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[local]"
	@touch $@

# Debian and Ubuntu ship Python without ensurepip, so any installer that is at hand will do.
$(BIN)/uv: | $(BIN)/python
	@echo "Installing uv into .venv"
	@if command -v uv >/dev/null; then uv pip install --quiet --python $(BIN)/python uv; \
	elif $(BIN)/python -m ensurepip >/dev/null 2>&1; then $(BIN)/python -m pip install --quiet uv; \
	elif $(PYTHON) -m pip --version >/dev/null 2>&1; then $(PYTHON) -m pip --python $(BIN)/python install --quiet uv; \
	else echo "This Python has no installer. Install python3-venv, pip or uv, and run make again." >&2; exit 1; fi

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Duetime needs Python 3.11 or newer. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv --without-pip .venv
