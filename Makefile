# Each target creates the environment that it needs.
PYTHON ?= python3
INSTALL = -m pip install --quiet --disable-pip-version-check --only-binary :all: --editable

.PHONY: demo test test-shuffled test-lowest lint benchmarks

demo: .venv/has-core
	.venv/bin/lookeverywhere demo --out demo-report

test: .venv/has-dev
	.venv/bin/pytest -n 2 --dist worksteal

# Prints its seed. To get the same order again: make test-shuffled SEED=...
test-shuffled: .venv/has-dev
	.venv/bin/pytest -n 2 --dist worksteal --random-order-bucket=global $(SEED:%=--random-order-seed=%)

# With each dependency at its lower bound. The test tools are the newest that fit those.
test-lowest: .venv-lowest/bin/pytest
	.venv-lowest/bin/pytest -n 2 --dist worksteal

.venv-lowest/bin/pytest: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python $(INSTALL) . --no-deps uv
	.venv-lowest/bin/python -m uv --quiet pip compile pyproject.toml --extra nn --extra cluster \
		--only-binary :all: --no-deps --resolution lowest-direct -o .venv-lowest/bounds.txt
	.venv-lowest/bin/python -m uv --quiet pip install -r pyproject.toml --extra dev \
		--only-binary :all: --constraint .venv-lowest/bounds.txt

lint: .venv/has-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmarks: .venv/has-benchmarks
	set -e; for script in $(filter-out %/common.py,$(wildcard benchmarks/*.py)); do \
		echo; echo "## $$script"; .venv/bin/python $$script; done

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | .venv/bin/python
	.venv/bin/python $(INSTALL) '.$(if $(filter core,$*),,[$*])'
	touch $@
