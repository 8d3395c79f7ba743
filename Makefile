# Builds into $(BUILD). `make SANITIZE=address,undefined BUILD=build/asan` builds with sanitizers.
BUILD ?= build
CFLAGS ?= -O2 -g
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
VERSION := 0.1.0
MAKEFLAGS += --no-print-directory
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

PACKAGES := zlib glib-2.0 libxml-2.0 sqlite3 gsoapssl openssl inih libxxhash
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes \
            -Wmissing-prototypes -Wformat=2 -Wvla -Werror
SANITIZER_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
                                    -fno-omit-frame-pointer)
PACKAGE_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
INCLUDES = -I. --embed-dir=. -D_GNU_SOURCE -DFEDMINE_VERSION=\"$(VERSION)\" $(PACKAGE_INCLUDES)
COMPILE = $(CC) -std=gnu23 -pthread -fPIC $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(SANITIZER_FLAGS)
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lcsv -lm
LINK = $(CC) -pthread $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -Wl,--as-needed
# Parallelism flags for targets that install packages and then invoke make recursively.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

sources = $(sort $(filter-out %/main.c,$(wildcard $(1)/*.c $(1)/*/*.c $(1)/*/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))
archives = $(patsubst %,$(BUILD)/lib/lib%.a,$(1))

# Each program links only its permitted layers, listed from highest to lowest.
$(BUILD)/bin/fedmine: $(BUILD)/obj/client/main.o $(call archives,client common)
$(BUILD)/bin/fedmine-agent: $(BUILD)/obj/agent/main.o $(call archives,agent xml common)
$(BUILD)/bin/fedmine-proxy: $(BUILD)/obj/proxy/main.o $(call archives,proxy xml common)
$(foreach layer,client agent proxy common,\
    $(eval $(call archives,$(layer)): $(call objects,$(layer))))

$(BUILD)/lib/libcommon.a: $(call objects,xml)

PROGRAMS := $(addprefix $(BUILD)/bin/,fedmine fedmine-agent fedmine-proxy)

.PHONY: all clean console demo packages
all: $(PROGRAMS)

$(BUILD)/bin/%:
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/lib/%.a:
	@mkdir -p $(@D)
	@rm -f $@
	@$(AR) rcs $@ $^

# The major version of $(CC) if it is a GCC before 16, and otherwise empty.
OUTDATED_GCC := $(shell printf '\043if __GNUC__ < 16 && !__clang__\n__GNUC__\n\043endif\n' | \
                        $(CC) -E -P - 2>/dev/null | tr -d '\n')

# Parsing the GLib and gSOAP headers takes longer than compiling most source files, so both are
# precompiled. The directories in SOAP_DIRECTORIES use soap.h, and all others glib.h, except for
# objects with their own optimization or instruction set flags, which must match the header's.
PRECOMPILED := $(BUILD)/precompiled
SOAP_DIRECTORIES := agent client proxy common/soap
precompiled_header = $(PRECOMPILED)/$(if $(filter $(SOAP_DIRECTORIES:%=%/%),$(1)),soap,glib).h
PRECOMPILED_FLAGS = $(if $(filter -O% -m%,$(OBJECT_FLAGS)),,-include $(call precompiled_header,$<))

$(PRECOMPILED)/glib.h.gch $(PRECOMPILED)/soap.h.gch: $(PRECOMPILED)/%.h.gch:
	$(if $(OUTDATED_GCC),$(error fedmine requires GCC 16 or later, but $(CC) is GCC $(OUTDATED_GCC); \
	    select another with `make CC=...`))
	$(if $(PACKAGE_INCLUDES),,$(error libraries are missing; `make packages` installs them))
	@mkdir -p $(@D)
	@printf '#include <%s>\n' glib.h $(if $(filter soap,$*),wsdl/soapH.h) > $(basename $@)
	@$(COMPILE) -x c-header -o $@ $(basename $@)

$(PRECOMPILED)/soap.h.gch: $(BUILD)/generated/wsdl/soapH.h
$(foreach directory,$(SOAP_DIRECTORIES),$(call objects,$(directory)) \
    $(BUILD)/obj/$(directory)/main.o): $(PRECOMPILED)/soap.h.gch

$(BUILD)/obj/%.o: %.c $(PRECOMPILED)/glib.h.gch
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) $(PRECOMPILED_FLAGS) $(WARNINGS) $(OBJECT_FLAGS) -MMD -MP -c -o $@ $<

packages:
	@.ci/install-packages build

demo:
	@.ci/install-packages build
	@$(MAKE) $(PARALLEL) all
	@PYTHON=$(PYTHON) examples/demo.sh $(BUILD)

console:
	@test -d $(BUILD)/demo/deployment || $(MAKE) demo
	@examples/console.sh $(BUILD)

clean:
	rm -rf $(BUILD)

include $(wildcard */rules.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
