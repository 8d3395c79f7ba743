# AddressSanitizer, fuzzing, ThreadSanitizer and the soak test; see docs/internals/testing.md.
.PHONY: test-sanitized fuzz fuzz-program test-threads soak

# The generated serializers take a third of the build time, so these builds do not instrument them.
ifdef PLAIN_SOAP
$(BUILD)/obj/wsdl/soapC.o: private override CFLAGS = -O0
$(BUILD)/obj/wsdl/soapC.o: private SANITIZER_FLAGS =
endif

ASAN_VARIABLES := SANITIZE=address,undefined BUILD=$(BUILD)/asan CFLAGS='-O1 -g1' PLAIN_SOAP=1
# The test files that cover the readers, the writers and each subsystem of the daemons.
# `make test-sanitized ASAN_SYSTEM_TESTS=tests/system` runs all files, which takes much longer.
ASAN_SYSTEM_TESTS ?= $(patsubst %,tests/system/test_%.py,binary_formats cache_updates estimates \
    formats graph_service http knowledge private processes releases request_validation row_order \
    soap_conformance soap_fuzz sources_archives sources_json sources_xlsx stream_ingestion \
    text_formats upgrade uploads watches workers)
ASAN_TEST_FILTER := not (results_equal_batch_mining or kill_at_any_moment or long_file)
test-sanitized:
	$(MAKE) $(PARALLEL) $(ASAN_VARIABLES) test-programs
	$(MAKE) -j1 $(ASAN_VARIABLES) test-unit test-system SYSTEM_TESTS='$(ASAN_SYSTEM_TESTS)' \
	    PYTEST_FLAGS='-k "$(ASAN_TEST_FILTER)" $(PYTEST_FLAGS)'

FUZZ_CC ?= clang-22
FUZZ_WRAPPED_FUNCTIONS := subprocess_start subprocess_send subprocess_finish http_fetch
# Only Clang reports adding zero to a null pointer. Disabling three more checks halves the build
# time.
FUZZ_CHECKS := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all \
               -fno-sanitize=pointer-overflow,null,alignment,object-size -fno-omit-frame-pointer
FUZZ_VARIABLES := CC='$(FUZZ_CC)' SANITIZER_FLAGS='$(FUZZ_CHECKS)' BUILD=$(BUILD)/fuzz \
          CFLAGS='-O1 -gline-tables-only' WARNINGS=-w PLAIN_SOAP=1

FUZZED_PROXY_MODULES := knowledge/backup scripts/json_value scripts/schedule scripts/script \
                   watches/window_patterns
$(BUILD)/fuzzer: $(call objects,tests/fuzz) $(FUZZED_PROXY_MODULES:%=$(BUILD)/obj/proxy/%.o) \
                 $(call archives,unit agent common)
	@$(LINK) -fsanitize=fuzzer $(FUZZ_WRAPPED_FUNCTIONS:%=-Wl,--wrap=%) -o $@ $^ $(LIBS) -lcunit

$(BUILD)/obj/tests/fuzz/%.o $(BUILD)/lint/tests/fuzz/%.ok: private INCLUDES += \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags lua5.4))

fuzz-program:
	$(MAKE) $(PARALLEL) $(FUZZ_VARIABLES) $(BUILD)/fuzz/fuzzer

# FUZZ_SECONDS=600 runs each target that long, and FUZZ_TARGETS='csv xml' only those.
fuzz: fuzz-program
	$(PYTHON) -m tests.fuzz $(BUILD)/fuzz $(if $(FUZZ_SECONDS),--seconds $(FUZZ_SECONDS)) $(FUZZ_TARGETS)

TSAN_VARIABLES := SANITIZE=thread BUILD=$(BUILD)/tsan CFLAGS='-O1 -g1' PLAIN_SOAP=1
TSAN_UNIT_TESTS := $(patsubst %,$(BUILD)/tsan/tests/test_%,source_changes source_files)
TSAN_SYSTEM_TESTS := $(patsubst %,tests/system/test_%.py,cache queue watches reverse_connection \
                                                     processes private)
# Excluded tests: they are slow under ThreadSanitizer and add no concurrency coverage.
TSAN_TEST_FILTER := not (exceeds_its_memory_share or any_moment or fails_jobs_explicitly or long_batches)
RACE_REPORT_DIRECTORY := $(abspath $(BUILD)/tsan/races)

ifeq ($(SANITIZE),thread)
$(PROGRAMS) $(UNIT_TESTS): $(BUILD)/obj/tests/tsan/refcount_annotations.o
$(PROGRAMS) $(UNIT_TESTS): LDFLAGS += -Wl,--wrap=g_atomic_rc_box_release_full,--wrap=g_bytes_unref
endif

# All processes write reports to one directory, because tests do not check all program output. The
# CPU-bound unit tests run in parallel with the mostly idle system tests.
test-threads: export G_SLICE = always-malloc
test-threads: export TSAN_OPTIONS = log_path=$(RACE_REPORT_DIRECTORY)/report atexit_sleep_ms=0 \
                                    suppressions=$(CURDIR)/tests/tsan/suppressions
test-threads:
	$(MAKE) $(PARALLEL) $(TSAN_VARIABLES) all $(TSAN_UNIT_TESTS)
	@rm -rf $(RACE_REPORT_DIRECTORY) && mkdir $(RACE_REPORT_DIRECTORY)
	@(set -e; for test in $(TSAN_UNIT_TESTS); do $$test; done) & units=$$!; \
	  FEDMINE_BIN=$(abspath $(BUILD)/tsan/bin) $(PYTHON) -m pytest -q -m 'not heavy' \
	      -k '$(TSAN_TEST_FILTER)' $(PARALLEL_PYTEST_FLAGS) $(TSAN_SYSTEM_TESTS); \
	  status=$$?; wait $$units || status=1; ! grep -rh '' $(RACE_REPORT_DIRECTORY) && exit $$status

soak: all
	FEDMINE_BIN=$(abspath $(BUILD)/bin) FEDMINE_LOAD_SECONDS=$(or $(SOAK_SECONDS),600) \
	    $(PYTHON) -m pytest -q -s tests/system/test_load.py
