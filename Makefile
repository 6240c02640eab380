PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PLUGINS := $(dir $(wildcard plugins/*/pyproject.toml))
BENCHMARKS ?= accuracy privacy anonymity local_noise central microaggregation censoring defaults scale eicu order ablations tu mimic speed memory

.PHONY: demo test lint benchmarks

demo: $(READY)
	$(BIN)/skgraph study --out demo

test: $(READY)
	$(BIN)/pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(READY)
	for name in $(BENCHMARKS); do \
		$(BIN)/python benchmarks/$$name.py || exit; \
	done

$(READY): pyproject.toml requirements-dev.txt $(PLUGINS:%=%pyproject.toml)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements-dev.txt -e . $(PLUGINS:%=-e %)
	touch $@
