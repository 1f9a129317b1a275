PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-all lint bench models reference pictures release constraints

demo: $(VENV)/.run
	$(BIN)/meltgate demo

# The tests against node-opcua run where npm is found, and skip elsewhere.
test: $(VENV)/.test $(if $(shell command -v npm),tests/node/node_modules/.installed)
	$(BIN)/pytest --numprocesses=4 --dist=loadfile --no-loadscope-reorder -m "not slow"

test-all: test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile -m slow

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

pictures: $(VENV)/.test
	PYTHONPATH=tests $(BIN)/python docs/pictures.py

# For another processor than this one: make release MACHINE=aarch64
release: $(VENV)/.release
	$(BIN)/python release/build.py $(MACHINE)

# Pinned on the oldest Python that we support, in an environment that holds nothing else.
constraints:
	python3.11 -m venv --clear .venv-pins
	.venv-pins/bin/pip install --quiet '.[test,lint,bench,release]'
	.venv-pins/bin/pip freeze --exclude meltgate > constraints.txt
	rm -r .venv-pins

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.bench $(VENV)/.release: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[$*]'
	touch $@ $(VENV)/.run

tests/node/node_modules/.installed: tests/node/package.json
	npm install --prefix tests/node --no-package-lock --no-audit --no-fund --loglevel=error
	touch $@
