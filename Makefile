# Needs only Python 3.11+ and make. If uv is not installed, a private copy goes into .tools/.
PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
ifeq ($(shell uv --version 2>/dev/null),)
UV := .tools/$(BIN)/uv
BOOTSTRAP := $(UV)
else
UV := uv
endif

.PHONY: run test lint

run: $(BOOTSTRAP)
	$(UV) run --locked membench $(ARGS)

test: $(BOOTSTRAP)
	$(UV) run --locked --all-extras pytest -n 2 --dist loadfile $(ARGS)

lint: $(BOOTSTRAP)
	$(UV) run --locked --all-extras ruff check .
	$(UV) run --locked --all-extras ruff format --check .
	$(UV) run --locked --all-extras mypy
	$(UV) run --locked --all-extras lint-imports

.tools/$(BIN)/uv:
	$(PYTHON) -m venv .tools || $(PYTHON) -m pip install --quiet --target .tools uv
	test -x $@ || .tools/$(BIN)/python -m pip install --quiet uv
