PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: install demo test test-long check format docs

install: .venv/installed

.venv/installed: pyproject.toml envs/host.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint envs/host.txt --editable ".[dev,ncnn,openvino,slurm,timm,transformers]"
	touch $@

demo: install
	$(BIN)/snakemake --cores all

test: check
	$(BIN)/pytest -m "not long"

test-long: install
	$(BIN)/pytest -m long

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/snakefmt Snakefile rules

docs: install
	$(BIN)/python -m offramp.config.reference
