PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/base
	mkdir -p build
	$(BIN)/fewterms simulate --out build/engine.csv
	$(BIN)/fewterms fit build/engine.csv --target nox_ppm --out build/nox.json --report build/nox.html

test: .venv/with-test
	OMP_NUM_THREADS=2 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

lint: .venv/with-lint .venv/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-test .venv/with-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/run.py $(ONLY)

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/with-%: .venv/base
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
