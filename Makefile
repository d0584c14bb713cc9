# Each target creates the environment that it needs.
PYTHON ?= python3
INSTALL = -m pip install --quiet --disable-pip-version-check --only-binary :all: --editable

.PHONY: demo test test-shuffled test-lowest lint benchmarks benchmarks-start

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

# Runs each script with a main block, and names those that failed at the end.
define each_benchmark
@for script in $$(grep -l '^if __name__ == "__main__"' benchmarks/*.py); do \
	echo; echo "## $$script"; $(1) || failed="$$failed $$script"; done; \
[ -z "$$failed" ] || { echo; echo "Failed:$$failed"; exit 1; }
endef

benchmarks: .venv/has-benchmarks
	$(call each_benchmark,.venv/bin/python $$script)

# Lets each script run for a few seconds. Status 124 means that it was still running.
START_SECONDS ?= 8
benchmarks-start: .venv/has-benchmarks
	$(call each_benchmark,log=$$(timeout -s INT $(START_SECONDS) .venv/bin/python $$script 2>&1) \
		|| { [ $$? = 124 ] && ! echo "$$log" | grep -q '^Part .* failed'; } || ! echo "$$log")

.venv/bin/python:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | .venv/bin/python
	.venv/bin/python $(INSTALL) '.$(if $(filter core,$*),,[$*])'
	touch $@
