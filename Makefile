# Every target first sets up its own virtual environment, so Python 3.11 or newer and make are all it takes.
PYTHON ?= python3
VENV ?= .venv
KERNEL_PYTHON ?= python3.12
DATA ?= data
DEMO ?= runs/demo
BIN := $(VENV)/bin

.PHONY: demo test lint test-install test-real test-parity test-kernel test-processes test-browser speed

demo: $(VENV)/installed
	$(BIN)/memot train --config=configs/synthetic.py --workdir=$(DEMO)/model
	$(BIN)/python -m data_pipelines.synthetic $(DEMO)/scenes
	$(BIN)/memot track $(DEMO)/scenes --model $(DEMO)/model --out $(DEMO)/tracks --video
	$(BIN)/memot evaluate $(DEMO)/scenes $(DEMO)/tracks
	@echo "The videos are in $(DEMO)/tracks"

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-processes: $(VENV)/installed-dev
	$(BIN)/pytest -m processes

test-browser: $(VENV)/installed-dev
	$(BIN)/pytest -m browser

test-install: $(VENV)/installed-dev
	$(BIN)/pytest -m install

test-real: $(VENV)/installed-dev
	$(BIN)/pytest -m 'real_data and not torch'

test-parity: $(VENV)-parity/installed
	$(VENV)-parity/bin/pytest -m torch tests/weights

test-kernel: $(VENV)-kernel/installed
	$(VENV)-kernel/bin/python -m pytest -m kernel tests/ops/test_kernel.py
	$(VENV)-kernel/bin/python -m experiments.speed.accelerator --stage check

speed: $(VENV)-parity/installed
	$(VENV)-parity/bin/pip install --quiet -r experiments/speed/requirements.txt
	$(VENV)-parity/bin/python -m experiments.speed $(DATA)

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

# As bare as an accelerator's image.
$(VENV)-kernel/installed: requirements.txt
	$(KERNEL_PYTHON) -m venv $(VENV)-kernel
	$(VENV)-kernel/bin/pip install --quiet -c requirements.txt jax flax optax pytest
	touch $@
