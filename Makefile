# The tests need this version, because h5py and biom-format have no build for a later one.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell python$(VERSION) -c "" 2>/dev/null && echo python$(VERSION) || echo python3)
BIN := .venv/bin

# Usage: $(call require-python,INTERPRETER,OPERATOR,MESSAGE)
require-python = @$(1) -c "import sys; \
	expected = tuple(map(int, '$(VERSION)'.split('.'))); \
	sys.exit(0 if sys.version_info[:2] $(2) expected else '$(1) is Python %s. $(3)' % sys.version.split()[0])"

# Any Sphinx warning, such as a broken link or a malformed docstring, fails the build.
BUILD_SITE := $(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs site

.PHONY: demo test docs docs-outputs bench

demo: .venv/has-core
	$(BIN)/npgraph demo --out demo-report.html

# Tests start from an empty Numba cache, as a new user does.
test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BUILD_SITE)
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && NUMBA_CACHE_DIR=$$cache $(BIN)/pytest

docs: .venv/has-docs
	$(BUILD_SITE)
	@echo "Open site/index.html"

# Rewrites the output blocks and figures that the manual's examples generate.
docs-outputs: .venv/has-core
	$(BIN)/python -m docs.outputs

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

$(BIN)/python:
	$(call require-python,$(PYTHON),>=,npgraph needs Python $(VERSION) or later: run make PYTHON=/path/to/python$(VERSION))
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-docs: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[docs]"
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(call require-python,$(BIN)/python,==,Tests and benchmarks need Python $(VERSION): delete .venv and run make PYTHON=/path/to/python$(VERSION))
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
