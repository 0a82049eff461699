PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-vm lint package floors

demo: .venv/installed
	$(BIN)/mailfilter demo

# Three workers a core, since tests spend over half their time waiting for servers.
test: lint
	.ci/install-servers
	$(BIN)/pytest --numprocesses $$(($$(nproc) * 3)) --maxprocesses 12 --dist worksteal

test-vm: .venv/installed
	$(BIN)/pytest --exitfirst --timeout 0 --capture no --verbose tests/vm/follow_the_manual.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

package:
	PYTHON=$(PYTHON) .ci/check-package

floors:
	.ci/install-servers
	PYTHON=$(PYTHON) .ci/check-floors

.venv/installed: pyproject.toml
	@.ci/check-python $(PYTHON)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[demo,plot,postgresql,dev]'
	$(BIN)/python -m compileall -q mailfilter
	touch $@
