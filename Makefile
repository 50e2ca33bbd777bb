# Every target first sets up its own virtual environment, so Python 3.11 or newer and make are all it takes.
PYTHON ?= python3
VENV ?= .venv
DEMO ?= runs/demo
BIN := $(VENV)/bin

.PHONY: demo test lint test-install test-real test-parity

demo: $(VENV)/installed
	$(BIN)/memot train --config=configs/synthetic.py --workdir=$(DEMO)/model
	$(BIN)/python -m data_pipelines.synthetic $(DEMO)/scenes
	$(BIN)/memot track $(DEMO)/scenes --model $(DEMO)/model --out $(DEMO)/tracks --video
	$(BIN)/memot evaluate $(DEMO)/scenes $(DEMO)/tracks
	@echo "The videos are in $(DEMO)/tracks"

test: $(VENV)/installed-dev
	$(BIN)/pytest

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-install: $(VENV)/installed-dev
	$(BIN)/pytest -m install

test-real: $(VENV)/installed-dev
	$(BIN)/pytest -m 'real_data and not torch'

test-parity: $(VENV)-parity/installed
	$(VENV)-parity/bin/pytest -m torch tests/weights

$(VENV)/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

$(VENV)-parity/installed: pyproject.toml tests/weights/requirements.txt
	$(PYTHON) -m venv $(VENV)-parity
	$(VENV)-parity/bin/pip install --quiet -r tests/weights/requirements.txt -e .
	touch $@
