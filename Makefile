PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PLUGINS := $(dir $(wildcard plugins/*/pyproject.toml))
BENCHMARKS ?= accuracy survival layers privacy paper_survival anonymity local_noise central synthetic believable inference cox private_cox private_analysis recommendation microaggregation censoring competing late_entry codes fusion cluster intervals defaults values travel private_vectors shards eicu order ablations paper_gki tu mimic peers gradients scale memory reading

# With a process on each core, the libraries' own threads would only wait for each other.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

.PHONY: demo quick test test-full lint docs benchmarks gpu

demo: $(READY)
	$(BIN)/python docs/demo.py demo

quick: $(READY)
	$(PYTEST) -m "not slow" tests plugins

test: $(READY)
	$(PYTEST) -m "not full"

test-full: $(READY)
	$(PYTEST)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(READY)
	rm -rf build/site docs/reference/generated
	$(BIN)/sphinx-build --fail-on-warning --quiet --conf-dir docs . build/site
	@echo "Open build/site/index.html"

gpu: $(READY)
	$(BIN)/pytest -q -m gpu tests
	$(BIN)/python benchmarks/gpu.py cuda 10000

benchmarks: $(READY)
	$(BIN)/pip install -c requirements-dev.txt -e ".[benchmark]"
	for name in $(BENCHMARKS); do \
		$(BIN)/python benchmarks/$$name.py || exit; \
	done

$(READY): pyproject.toml requirements-dev.txt $(PLUGINS:%=%pyproject.toml)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements-dev.txt -e . $(PLUGINS:%=-e %)
	touch $@
