# Everything installs into .venv. Needs Python 3.11 or later: `make PYTHON=python3.13 ...` picks one.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-shipping

demo: .venv/with-nothing
	exec $(BIN)/palmid demo

test: .venv/with-test
	$(BIN)/pytest --ignore tests/packaging

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-shipping: .venv/with-shipping
	$(BIN)/pytest tests/packaging

.venv/with-nothing: EXTRAS :=
.venv/with-test: EXTRAS := [test,postgres]
.venv/with-lint: EXTRAS := [test,postgres,lint]
.venv/with-shipping: EXTRAS := [test,shipping]

.venv/with-%: pyproject.toml | $(BIN)/pip
	@echo "Installing into .venv. The first time takes a minute or two."
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --editable '.$(EXTRAS)'
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("palmid needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
