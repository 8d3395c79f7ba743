# The Python package. client/python/build_backend.py archives the output of `python-package`.
PYTHON_STAGING ?= $(BUILD)/python
STAGED_PACKAGE = $(PYTHON_STAGING)/fedmine

.PHONY: python-package lint-python
.SECONDEXPANSION:
python-package: $$(LIBRARY)
	@rm -rf "$(STAGED_PACKAGE)"
	@install -D -m 644 -t "$(STAGED_PACKAGE)" client/python/fedmine/*.py client/python/fedmine/py.typed
	@strip --strip-debug -o "$(STAGED_PACKAGE)/$(SONAME)" $<
	@cd "$(PYTHON_STAGING)" && env -u FEDMINE_LIBRARY $(PYTHON) -B -m fedmine._stub_generator fedmine/_queries.pyi

# Debian has no ruff, and its mypy is too old for pandas-stubs, so both are from conda-forge.
# The staged package is checked too, because it has the generated stub in place of _queries.py.
CONDA_PROGRAMS := build/tools/bin
lint-python: python-package
	@$(CONDA_PROGRAMS)/ruff check --quiet --no-cache client/python
	@$(CONDA_PROGRAMS)/ruff format --quiet --no-cache --diff client/python
	@$(CONDA_PROGRAMS)/mypy --strict --cache-dir $(BUILD)/mypy-package client/python
	@$(CONDA_PROGRAMS)/mypy --strict --cache-dir $(BUILD)/mypy-package "$(STAGED_PACKAGE)"
