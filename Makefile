PYTHON ?= python3
BIN := .venv/bin
BENCH := $(BIN)/python -m scripts.bench

.PHONY: help setup demo test test-slow lint bench bench-peers bench-features
help: ## List the targets
	@grep -E '^[a-z-]+:.*##' Makefile | sed -E 's/:.*## /\t/'

setup: .venv/ready ## Install dqlib and the development tools into .venv

.venv/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dqlib needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q dqlib  # pip does so only for what it copies
	@touch $@

demo: setup ## Run the main job on synthetic data, and show what it would post to DataZone
	@rm -rf build/quality
	$(BIN)/dqlib run jobs/patients.yaml --no-publish || [ $$? = 1 ]  # one rule fails on purpose
	$(BIN)/dqlib publish jobs/patients.yaml --dry-run

test: setup ## Run the tests that are quick, in under four minutes; ARGS goes to pytest
	$(BIN)/pytest -q -m 'not slow' $(ARGS)

test-slow: setup ## Run all other tests: those on servers, clusters and processes of their own, and the long ones
	$(BIN)/pytest -q -m slow $(ARGS)

lint: setup ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: setup ## Run every benchmark, in about an hour; ARGS may hold --scale, --seed and --runs
	$(BENCH).startup >/dev/null
	$(BENCH).peers $(ARGS) >/dev/null
	$(BENCH).features $(ARGS) >/dev/null
	$(BENCH).scaling $(ARGS) >/dev/null
	$(BENCH).growing $(ARGS) >/dev/null
	$(BENCH).memory
	$(BENCH).render $(patsubst %,build/bench/%.json,peers features startup scaling growing) --chart build/bench/peers.svg

bench-peers: setup ## Time dqlib beside other tools; ARGS=--help lists the options
	$(BENCH).peers $(ARGS)

bench-features: setup ## Time every feature against its floor; ARGS=--help lists the options
	$(BENCH).features $(ARGS)
