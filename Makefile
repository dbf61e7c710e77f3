PYTHON ?= python3
CONFIG ?= configs/sweep.yaml
BIN := .venv/bin
export OUR_CONFIG := $(value CONFIG)

.PHONY: sweep figures test validate lint bench docs examples pictures

sweep: .venv/run
	@$(BIN)/ridgesim run "$$OUR_CONFIG"

figures: .venv/run
	@for k in 1 2 3; do $(BIN)/ridgesim run configs/figure$$k.yaml || exit; done

test: .venv/dev
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not validation"

# The long statistical, high-precision and cluster checks. Three workers, as Slurm mostly waits.
validate: .venv/dev
	$(BIN)/pytest -q -n 3 --dist worksteal -m validation

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/dev
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/run
	$(BIN)/python docs/generate.py

examples: .venv/dev
	$(BIN)/python docs/examples.py $(ONLY)

pictures: .venv/dev
	$(BIN)/python docs/draw.py $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/run
