# Needs only Python 3.11+ and make. If uv is not installed, a private copy goes into .tools/.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
ifeq ($(shell uv --version 2>/dev/null),)
UV := .tools/$(BIN)/uv
BOOTSTRAP := $(UV)
else
UV := uv
endif

# Python compiles the modules that it imports sooner than uv compiles them all.
LOCKED := --locked --no-compile-bytecode
DEV := $(UV) run $(LOCKED) --all-extras --all-groups

.PHONY: run install test lint

run: $(BOOTSTRAP)
	$(UV) run $(LOCKED) membench $(ARGS)

install: $(BOOTSTRAP)
	$(UV) sync --quiet $(LOCKED) --all-extras --all-groups

# On two cores, the third worker computes while another waits for a process, a disk or a retry.
test: $(BOOTSTRAP)
	$(DEV) pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(BOOTSTRAP)
	$(DEV) ruff check .
	$(DEV) ruff format --check .
	$(DEV) mypy
	$(DEV) lint-imports

.tools/$(BIN)/uv:
	$(PYTHON) -m venv .tools || $(PYTHON) -m pip install --quiet --target .tools uv
	test -x $@ || .tools/$(BIN)/python -m pip install --quiet uv
