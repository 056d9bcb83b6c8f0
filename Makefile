PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
NEWER := great-expectations llvmlite numba pyorc

.PHONY: run test test-long lint benchmark constraints

run: .venv/.headframe  ## Run the example DAGs through Airflow, on the local engine
	$(BIN)/python -m examples.generate
	$(BIN)/headframe up --once examples

test: .venv/.dev  ## The tests, with real Hadoop where Java and Maven exist
	$(PYTEST) -m "not long" $(ARGS)

test-long: .venv/.dev  ## The slow tests: faults on a cluster of several nodes, failover and Kerberos
	$(PYTEST) -m long $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/check-package

benchmark: .venv/.dev .venv/.peers  ## Every benchmark, or some: make benchmark ARGS="chi --size small usual"
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(BIN)/uv  ## Pin the newest versions that pyproject.toml allows
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --upgrade --no-header --no-annotate \
		--group dev --group peers pyproject.toml --output-file constraints.txt
	@# For the tests on the oldest Airflow: our floors, and all else as it was when that Airflow came out.
	$(BIN)/uv pip compile --quiet --python-version 3.11 --upgrade --no-header --no-annotate --resolution lowest-direct \
		--exclude-newer 2025-09-27 $(foreach each,$(NEWER),--exclude-newer-package $(each)=2100-01-01) \
		pyproject.toml --output-file tests/oldest-constraints.txt

$(BIN)/uv:
	@$(PYTHON) --version 2>&1 | grep -q '^Python 3\.1[1-4]\.' || { \
		echo "Headframe needs Python 3.11 to 3.14, as Airflow does. Name one: make PYTHON=python3.12"; \
		exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.headframe: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --compile-bytecode --editable .
	@touch $@

.venv/.dev .venv/.peers: .venv/.%: .venv/.headframe
	$(INSTALL) --compile-bytecode --group $*
	@touch $@
