PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench models reference constraints

demo: $(VENV)/.run
	$(BIN)/meltgate demo

# The tests against node-opcua run where npm is found, and skip elsewhere.
test: $(VENV)/.test $(if $(shell command -v npm),tests/node/node_modules/.installed)
	$(BIN)/pytest --numprocesses=3 --dist=loadfile

lint: $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks

models: $(VENV)/.run
	$(BIN)/python models/build.py

reference: $(VENV)/.run
	$(BIN)/python docs/generate.py

# Pins that hold on every supported Python, starting from the oldest.
constraints: $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[$*]'
	touch $@ $(VENV)/.run

tests/node/node_modules/.installed: tests/node/package.json
	npm install --prefix tests/node --no-package-lock --no-audit --no-fund --loglevel=error
	touch $@
