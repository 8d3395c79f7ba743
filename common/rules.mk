# These loops have fixed trip counts, and are vectorized only at -O3.
$(BUILD)/obj/common/protocol/count_vector.o: OBJECT_FLAGS += -O3
$(BUILD)/obj/common/protocol/masked_vector.o: OBJECT_FLAGS += -O3
# The kernels are compiled once for each instruction set, and chosen at run time.
$(BUILD)/obj/common/mining/itemsets/%.o: OBJECT_FLAGS += -O3
$(BUILD)/obj/common/mining/values/%.o: OBJECT_FLAGS += -O3
ifneq ($(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),)
$(BUILD)/obj/common/mining/itemsets/kernels_avx2.o: OBJECT_FLAGS += -mavx2 -mbmi -mbmi2 -mpopcnt
$(BUILD)/obj/common/mining/itemsets/kernels_avx512.o: OBJECT_FLAGS += -mavx512f -mavx512vl -mavx512bw \
    -mavx512dq -mavx512vpopcntdq -mbmi -mbmi2 -mpopcnt
endif

# libfedmine: common/api and the parts of the core that it references. The programs link the same
# objects statically. Increment SONAME only for an incompatible change of fedmine.h.
SONAME := libfedmine.so.0
LIBRARY := $(BUILD)/lib/libfedmine.so.$(VERSION)
$(BUILD)/obj/common/%.o $(BUILD)/obj/xml/%.o: OBJECT_FLAGS += -fvisibility=hidden

all: $(LIBRARY)
# The library must link on a system without the libraries that only the daemons use. gSOAP is
# linked statically, because its shared library would require our serializers to be exported.
$(LIBRARY): private LIBS = -l:libgsoapssl.a $(shell pkg-config --libs $(PACKAGES)) -lcsv -lcrypt -lm
$(LIBRARY): $(filter $(BUILD)/obj/common/api/api_%,$(call objects,common/api)) \
            $(call archives,common) common/api/fedmine.map
	@echo "LINK $@"
	@$(LINK) -shared -o $@ $(filter %.o %.a,$^) $(LIBS) \
	    -Wl,-soname,$(SONAME),--version-script,common/api/fedmine.map,--no-undefined,-z,nodelete
