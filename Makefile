# Every target sets up its own virtual environment first, with the Python that .python-version names.
VERSION := $(shell cat .python-version)
PYTHON ?= $$(.ci/find-python $(VERSION))
# A .venv that holds another version of Python is left alone.
VENV ?= $(if $(wildcard .venv),$(if $(wildcard .venv/bin/python$(VERSION)),.venv,.venv-$(VERSION)),.venv)
VENV := $(VENV)
BIN := $(VENV)/bin
DATA ?= data
DEMO ?= runs/demo

.PHONY: demo test lint docs test-slow test-rtsp test-install test-real test-parity test-kernel test-processes test-browser speed

demo: $(VENV)/installed
	$(BIN)/memot train --config=configs/exchanges.py --workdir=$(DEMO)/model
	$(BIN)/python -m data_pipelines.synthetic $(DEMO)/scenes --exchanges 1
	$(BIN)/memot track $(DEMO)/scenes --model $(DEMO)/model --out $(DEMO)/tracks --video
	$(BIN)/memot evaluate $(DEMO)/scenes $(DEMO)/tracks
	@echo "The videos are in $(DEMO)/tracks"

test: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 2 -m slow

test-rtsp: $(VENV)/installed-dev
	$(BIN)/pytest -m rtsp

test-processes: $(VENV)/installed-dev
	$(BIN)/pytest -m processes

test-browser: $(VENV)/installed-dev
	$(BIN)/pytest -m browser

test-install: $(VENV)/installed-dev
	$(BIN)/pytest -m install

test-real: $(VENV)/installed-dev
	$(BIN)/pytest -m 'real_data and not torch'

test-parity: $(VENV)-parity/installed
	$(VENV)-parity/bin/pytest -m torch tests/weights tests/detectors/test_onnx_parity.py

test-kernel: $(VENV)/installed-dev $(VENV)-accelerator/installed
	$(BIN)/pytest -m kernel tests/ops/test_kernel.py
	$(VENV)-accelerator/bin/python -m experiments.speed.accelerator --stage check

speed: $(VENV)-parity/installed
	$(VENV)-parity/bin/pip install --quiet -r experiments/speed/requirements.txt
	$(VENV)-parity/bin/python -m experiments.speed $(DATA)

$(VENV)/installed: pyproject.toml requirements.txt
	@python=$(PYTHON) && "$$python" -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt -e ".[train]"
	touch $@

$(VENV)/installed-dev: $(VENV)/installed requirements-dev.txt
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

$(VENV)-parity/installed: pyproject.toml requirements.txt tests/weights/requirements.txt
	@python=$(PYTHON) && "$$python" -m venv --clear $(VENV)-parity
	$(VENV)-parity/bin/pip install --quiet -r tests/weights/requirements.txt -e ".[train]"
	touch $@

# Accelerator images lag behind: this is the oldest that the accelerator check must run on.
$(VENV)-accelerator/installed:
	@python=$$(.ci/find-python 3.12) && "$$python" -m venv --clear $(VENV)-accelerator
	$(VENV)-accelerator/bin/pip install --quiet jax==0.11.2 flax optax
	touch $@
