PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# Tests spend much of their time waiting, so three at once suit even two cores.
PYTEST := $(BIN)/pytest -q --numprocesses=3 --dist=worksteal
# Without cached bytecode, each process that a test starts would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo shop tax-return install test test-postgres test-install lint bench

demo: install
	@$(BIN)/relaine demo $(ARGS)

shop: install
	@$(BIN)/relaine demo --config examples/shop/relaine.toml $(ARGS) -- $(BIN)/python examples/shop/services.py up

tax-return: install
	@$(BIN)/relaine demo --config examples/tax_return/relaine.toml $(ARGS) -- \
		$(BIN)/python examples/tax_return/run.py --stay $(if $(TAMPER),--tamper)

install: .venv/.runtime

# Ollama's threads spin while they wait for each other, so beside other work it is ten times slower.
test: .venv/.development
ifdef ARGS
	$(PYTEST) $(ARGS)
else
	$(PYTEST) -m 'not install and not ollama'
	$(BIN)/pytest -q -m ollama $$(grep -rl --include='*.py' mark.ollama tests)
endif

# The gateways see only the HTTP API, which tests/agents covers on both engines.
test-postgres: .venv/.development
	$(PYTEST) --postgres --ignore=tests/gateway $(ARGS)

test-install: .venv/.development
	$(BIN)/pytest -q --numprocesses=2 -m install tests/e2e/test_install.py tests/e2e/test_upgrading.py
	$(BIN)/pytest -q --postgres -m install tests/e2e/test_upgrading.py

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: benchmarks/.venv/.ready
	benchmarks/.venv/bin/python -m benchmarks.speed $(ARGS)

# The peers get an environment of their own, so that they pin nothing in Relaine's.
benchmarks/.venv/.ready: benchmarks/requirements.txt pyproject.toml constraints.txt
	$(PYTHON) -m venv benchmarks/.venv
	benchmarks/$(INSTALL) --requirement benchmarks/requirements.txt --editable .
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Relaine needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Relaine into .venv. This takes about a minute, once."
	@$(INSTALL) --editable .
	@touch $@

.venv/.development: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Relaine and its test tools into .venv."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.runtime
