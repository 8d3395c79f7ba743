# Each tests/unit/test_NAME.c is one CUnit program; the other files there are shared by all.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out $(BUILD)/obj/tests/unit/test_%,$(call objects,tests/unit))

$(BUILD)/lib/libunit.a: $(UNIT_SUPPORT)

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(call archives,unit proxy agent common)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcunit

.PHONY: test-unit
test-unit: $(UNIT_TESTS)
	@printf '%s\n' $^ | xargs -P $$(nproc) -I @ sh -c \
	    'output=$$(@ 2>&1); status=$$?; printf "%s\n" "$$output"; exit $$status'

# System tests find the programs through FEDMINE_BIN. SYSTEM_TESTS='FILE...' and
# PYTEST_FLAGS='-k name' select a subset.
# The tests are mostly idle, so three files run in parallel if root privileges allow isolation.
PARALLEL_PYTEST_FLAGS = $(if $(shell tests/python_in_namespace.sh -c 'print(1)' 2>/dev/null),\
                    --dist loadfile --tx '3*popen//python=$(CURDIR)/tests/python_in_namespace.sh')
PYTEST = FEDMINE_BIN=$(abspath $(BUILD)/bin) PATH="$$PATH:$(CURDIR)/build/tools/bin" \
         $(PYTHON) -m pytest -q $(SYSTEM_TESTS) $(PARALLEL_PYTEST_FLAGS) $(PYTEST_FLAGS)
SYSTEM_TESTS ?= tests/system
SHARED ?= $(abspath ../shared)

.PHONY: test test-all test-programs test-system test-heavy test-reference bench
test-programs: all $(UNIT_TESTS)

test-system: all
	$(PYTEST) -m 'not heavy and not reference'

test-heavy: all
	$(PYTEST) -m heavy

test-reference: all
ifeq ($(wildcard $(SHARED)/reference),)
	@echo "**** NOT CHECKED against the reference results: $(SHARED) is missing ****"
else
	FEDMINE_SHARED=$(SHARED) $(PYTEST) -m reference
endif

test:
	@.ci/install-packages build test
	$(MAKE) $(PARALLEL) test-programs
	$(MAKE) -j1 test-unit test-system

# The system tests leave the processors partly idle, so the instrumented programs are built
# meanwhile, at the lowest priority. A failure of that build recurs in the target that needs it.
test-all:
	@.ci/install-packages build test test-all
	@nice -n 19 $(MAKE) instrumented-programs >/dev/null 2>&1 & \
	  $(MAKE) test && $(MAKE) -j1 test-heavy test-reference; status=$$?; wait; exit $$status
	$(MAKE) test-sanitized
	$(MAKE) test-threads
	$(MAKE) fuzz

.PHONY: instrumented-programs
instrumented-programs:
	$(MAKE) $(PARALLEL) $(ASAN_VARIABLES) test-programs
	$(MAKE) $(PARALLEL) $(TSAN_VARIABLES) all $(TSAN_UNIT_TESTS)
	$(MAKE) fuzz-program

# BENCH_FLAGS=--help lists the options that select sections and rows.
bench:
	@.ci/install-packages build bench
	$(MAKE) $(PARALLEL) all $(BUILD)/bench/generate $(BUILD)/bench/printer $(BUILD)/bench/readers
	$(PYTHON) -m tests.bench --build $(BUILD) --shared $(SHARED) $(BENCH_FLAGS)

$(BUILD)/bench/generate: $(BUILD)/obj/tests/bench/generate.o
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

# Linking the commands makes the printer load the same shared libraries as the client.
$(BUILD)/bench/printer: $(BUILD)/obj/tests/bench/printer.o $(BUILD)/obj/client/commands.o \
                        $(call archives,client common)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/bench/readers: $(BUILD)/obj/tests/bench/readers.o $(call archives,common)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lpq

# `make lint FILES='client/commands/query/query_command.c tests/bench/run.py'` checks only the listed files.
FILES ?= $(shell find .ci agent client common conf examples proxy tests wsdl xml \
                      -name node_modules -prune -o -type f -print 2>/dev/null)
SHELL_FILES = $(filter %.sh .ci/run .ci/install-packages,$(FILES))
# lint-python, in client/rules.mk, checks the Python package.
PYTHON_FILES = $(filter-out client/python/%,$(filter %.py,$(FILES)))
TYPED_FILES = $(filter-out tests/system/% tests/python_package/%,$(PYTHON_FILES))

.PHONY: lint lint-style lint-c
lint:
	@.ci/install-packages build lint
	$(MAKE) $(PARALLEL) --keep-going --output-sync lint-style lint-c lint-console \
	    $(if $(filter client/python/%,$(FILES)),lint-python)

lint-style:
	@$(PYTHON) tests/lint/check_names.py $(FILES)
	@$(if $(filter %.c %.h,$(FILES)),clang-format-22 --dry-run --Werror $(filter %.c %.h,$(FILES)))
	@$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m black --quiet --check --diff -l 100 $(PYTHON_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))
	@$(if $(TYPED_FILES),$(PYTHON) -m mypy --strict --explicit-package-bases \
	    --cache-dir $(BUILD)/mypy $(TYPED_FILES))

lint-c: $(patsubst %.c,$(BUILD)/lint/%.ok,$(filter %.c,$(FILES)))

# Depending on the object file covers the source file and all headers that it includes.
$(BUILD)/lint/%.ok: $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	@echo "TIDY $*.c"
	@clang-tidy-22 --quiet $*.c -- -std=gnu23 -fno-caret-diagnostics $(INCLUDES) $(CPPFLAGS)
	@touch $@

# The example is written against the installed header.
$(BUILD)/obj/examples/%.o $(BUILD)/lint/examples/%.ok: private INCLUDES += -Icommon/include
include tests/instrumented.mk
