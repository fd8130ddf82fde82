# Needs only Python 3.11 or later and make. Everything is installed under .tools and .venv.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint pins

demo: $(INSTALLED)
	@$(BIN)/recallwatch demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile $(PYTEST_FLAGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Moves every pin to the newest release that pyproject.toml allows.
pins: $(UV)
	$(UV) pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet --output-file infra/constraints.txt

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv

$(INSTALLED): pyproject.toml infra/constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --constraints infra/constraints.txt \
		--reinstall-package recallwatch --editable ".[dask,delta,iceberg,postgresql,rebalance]" --group dev
	@touch $@
