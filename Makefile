PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-cluster lint

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/rlstyle train demo --out runs/demo

test: install
	$(BIN)/pytest -q

test-cluster: install
	$(BIN)/pytest -q -m cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
