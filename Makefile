PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

# Each worker and test process would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: audit install test test-full test-data lint docs bench lock

audit: $(INSTALLED)
	@$(BIN)/tokaudit audit -o reports/latest $(ARGS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements-dev.lock
	@echo "Installing tokaudit and its development tools into $(VENV)"
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -r requirements-dev.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@

test-data: $(INSTALLED)
	$(BIN)/python -m tests.fetch_data

# OpenBLAS's idle threads spin, and take the other worker's core.
test test-full: export OPENBLAS_NUM_THREADS = 1

test: test-data
	$(BIN)/python -m pytest -n 2 --dist loadfile $(ARGS)

test-full: test-data
	$(BIN)/python -m pytest -n 2 -m slow $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python -m scripts.reference

bench: test-data
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv. The lock holds versions for every platform and for Python 3.11 and up.
lock:
	uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate \
		--extra cluster --extra code --extra dev --quiet -o requirements-dev.lock
