PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro test test-slow test-cluster test-newest lint bench install

repro: install
	dvc repro

test: install
	pytest --numprocesses 2

test-slow: install
	pytest -m slow

test-cluster: install
	pytest -m cluster

# What a plain `pip install` gets today, in an environment of its own.
test-newest:
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --editable '.[dev]'
	PATH="$(CURDIR)/.venv-newest/bin:$$PATH" pytest

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports

bench: install
	python -m benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
