# Needs only Python 3.11 or later and make. Everything is installed under .tools and .venv.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint pins floors neighbours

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

# The tests that lean most on other libraries, with each at the lowest version that pyproject.toml allows.
FLOOR_TESTS := tests/core/test_commands.py tests/core/test_sums.py tests/decisions/test_evaluate.py \
	tests/alerting/test_statistics.py tests/alerting/test_cadence.py tests/operations/test_settings.py \
	tests/files/test_workbooks.py tests/sources/test_databases.py tests/sources/test_lakes.py
floors: $(UV)
	$(UV) venv --quiet --clear --python .tools/bin/python .tools/floors
	$(UV) pip compile pyproject.toml --all-extras --resolution lowest-direct --python .tools/floors/bin/python \
		--quiet --output-file .tools/floors/lowest.txt
	$(UV) pip install --quiet --python .tools/floors/bin/python --compile-bytecode \
		--requirements .tools/floors/lowest.txt --editable . --group dev
	.tools/floors/bin/pytest -n 2 --dist loadfile $(PYTEST_FLAGS) $(FLOOR_TESTS)

# It must install beside the tools that people already have. Nothing is installed here.
neighbours: $(UV)
	for tool in "mlflow==3.0.*" "mlflow>=3.19" "apache-airflow>=3.4" "streamlit>=1.69"; do \
		echo "$$tool" | $(UV) pip compile - pyproject.toml --python-version 3.11 --quiet >/dev/null || exit 1; \
		echo "Resolves with $$tool"; \
	done

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv

$(INSTALLED): pyproject.toml infra/constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --constraints infra/constraints.txt \
		--reinstall-package recallwatch --editable ".[dask,delta,iceberg,postgresql,rebalance]" --group dev
	@touch $@
