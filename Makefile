# Everything installs into .venv, at the versions in constraints.txt.
# Needs Python 3.11 or later: `make PYTHON=python3.13 ...` picks one.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 8 --dist worksteal
FLOORS := .venv/floors
FLOOR_TESTS := $(addprefix tests/,capture/test_files.py cli/test_commands.py evaluation/test_command.py \
	runtime/test_webhook.py services/test_access.py storage/test_encryption.py subspace/test_estimators.py)

.PHONY: demo test test-all test-floors lint versions

demo: .venv/with-nothing
	exec $(BIN)/palmid demo

test: .venv/with-test
	$(PYTEST) -m 'not slow'

test-all: .venv/with-all
	$(PYTEST)

# The oldest release of each dependency that pyproject.toml allows, under tests that between them use them all.
test-floors: .venv/with-all
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FLOORS)
	$(BIN)/uv pip install --quiet --python $(FLOORS) --resolution lowest-direct --editable '.[test,postgres]'
	NUMBA_CACHE_DIR=$(CURDIR)/$(FLOORS)/kernels $(FLOORS)/bin/pytest --quiet --disable-warnings \
		-m 'not slow' $(FLOOR_TESTS)

lint: .venv/with-all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Move constraints.txt to the newest releases, and take in any new dependency.
versions: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --upgrade --universal --python-version 3.11 \
		--fork-strategy fewest --no-annotate --custom-compile-command 'make versions' --output-file constraints.txt

.venv/with-nothing: EXTRAS :=
.venv/with-test: EXTRAS := [test,postgres]
.venv/with-all: EXTRAS := [test,postgres,lint,shipping]

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a minute or two."
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt \
		--editable '.$(EXTRAS)'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("palmid needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
