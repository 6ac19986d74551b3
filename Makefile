PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal
PIP := $(BIN)/python -m pip install --quiet

# Install the versions that passed the tests. Where they have no wheels for this Python or system, take the newest.
# grad-cam is plain Python, and is published only as source.
install = $(PIP) --constraint constraints.txt --only-binary :all: --no-binary grad-cam $(1) \
	|| { echo "The tested versions cannot be installed here. Taking the newest that fit."; $(PIP) $(1); }

.PHONY: setup baselines constraints book site test quick lint lab bench gpu-check gpu

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(call install,--editable ".[dev]")
	touch $@

baselines: setup
	$(call install,--editable ".[baselines]")
	$(call install,--no-deps pixeltable-yolox)

# Record what is installed, once the tests have passed. Each build of torch names its own CUDA libraries.
constraints:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' | grep == | grep -Ev '^(nvidia-|cuda-|triton=)' > constraints.new
	mv constraints.new constraints.txt

book: setup
	$(BIN)/gridlib book

site: setup
	$(call install,--editable ".[site]")
	$(BIN)/gridlib site

test: setup
	$(PYTEST)

quick: setup
	$(PYTEST) -m "not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(call install,--editable ".[benchmarks]")
	$(BIN)/python -m benchmarks

# Whether everything works on this card, and how fast.
gpu-check: export GRIDLIB_DEVICE = cuda
gpu-check: baselines
	$(BIN)/pytest -k cuda
	rm -rf build/smoke
	GRIDLIB_PROFILE=smoke $(BIN)/gridlib book build/smoke
	$(BIN)/python -m benchmarks.steps paper
	$(MAKE) bench

# And then the results at the papers' sizes, which take days.
gpu: gpu-check
	GRIDLIB_DEVICE=cuda GRIDLIB_PROFILE=paper $(BIN)/gridlib book

lab: setup
	$(BIN)/jupyter lab notebooks/00_start_here.ipynb --notebook-dir .
