# `make demo`, `make test` and `make docs` need no earlier step. PYTHON picks the interpreter, and VENV the folder.
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(VENV)/bin/pytest -q -n 2 --dist worksteal
SUITABLE := import ensurepip, sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))

.PHONY: demo test test-slow test-floors test-spark test-machines docs install

demo: install
	$(BIN)/hetprof demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(PYTEST) -m "not slow"

# The notebooks, and the longer tests with several processes.
test-slow: install
	$(PYTEST) -m slow

# All the tests, with the oldest release of each dependency that pyproject.toml allows. It downloads several GB.
test-floors: VENV := $(or $(FLOORS_VENV),.venv-floors)
test-floors:
	$(MAKE) VENV=$(VENV) $(VENV)/bin/python
	$(VENV)/bin/python tests/floors.py > $(VENV)/floors.txt
	$(VENV)/bin/python -m pip install --quiet --constraint $(VENV)/floors.txt --editable ".[dev]"
	$(PYTEST)

# Scoring on a local Spark cluster with two workers. It needs Java 17 or later.
test-spark: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[spark]"
	$(BIN)/pytest -q tests/spark/check_spark.py

# torchrun across two network namespaces, with a rank killed and the fit resumed. It needs Linux.
test-machines: install
	unshare --user --map-root-user --net $(BIN)/pytest -q tests/machines/check_two_machines.py

# The manual and the API reference, as a site in build/docs. A broken link fails it.
docs: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[docs]"
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . build/docs

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(BIN)/python:
	@for python in $(or $(PYTHON),python3.11 python3.12 python3); do \
		if $$python -c '$(SUITABLE)' 2>/dev/null; then exec $$python -m venv $(VENV); fi; \
	done; \
	if command -v uv >/dev/null; then exec uv venv --seed --python 3.11 $(VENV); fi; \
	echo "hetprof needs Python 3.11 or 3.12 with its venv module, since DGL has wheels for no other." >&2; \
	echo "Install one (Debian and Ubuntu: python3-venv), or install uv (https://docs.astral.sh/uv/), and run make again." >&2; \
	exit 1
