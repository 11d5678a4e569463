PYTHON ?= python$(file < .python-version)
BIN := .venv/bin

.PHONY: install demo test test-cluster lint

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/rlstyle train demo --out runs/demo

# The two workers may share cores, where a thread that spins while it waits would stall the other's.
test: install
	OMP_WAIT_POLICY=passive $(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-cluster: install
	$(BIN)/pytest -q -m cluster

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
