# TORCH and PIP_FLAGS choose a build of PyTorch; docs/install.md has examples.
PYTHON ?= python3
TORCH ?= torch==2.13.0
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(BIN)/erc-pipeline label sample_media/dialogue.mp4

test: $(VENV)/.installed-dev
	$(BIN)/pytest

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	rm -rf build/layers && mkdir -p build/layers  # import-linter needs the three folders as one package
	cp -R pipeline build/layers/erc_pipeline && cp -R extractors model build/layers/erc_pipeline
	PYTHONPATH=build/layers $(BIN)/lint-imports --no-cache

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install $(PIP_FLAGS) '$(TORCH)'
	$(BIN)/pip install -e .
	touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install -e '.[dev]'
	touch $@
