# Generates both WSDL files and their serializers; site.wsdl imports fedmine.wsdl.
GENERATED := $(BUILD)/generated/wsdl
CONTRACTS := $(GENERATED)/site.wsdl $(GENERATED)/fedmine.wsdl
INCLUDES += -I$(BUILD)/generated
LIBS += -lcrypt

$(CONTRACTS): $(GENERATED)/%: wsdl/%.in wsdl/generate_wsdl.py
	@mkdir -p $(@D)
	@$(PYTHON) wsdl/generate_wsdl.py $< > $@

QUERY_FIELDS := $(patsubst %,$(GENERATED)/query_%.inc,readers writer console)
$(QUERY_FIELDS): $(GENERATED)/query_%.inc: wsdl/fedmine.wsdl.in wsdl/generate_query_fields.py
	@mkdir -p $(@D)
	@$(PYTHON) wsdl/generate_query_fields.py $* $< > $@

# The daemons embed the WSDL files.
$(BUILD)/obj/common/soap/soap_types.o: $(CONTRACTS)
$(BUILD)/obj/common/soap/soap_types.o $(BUILD)/lint/common/soap/soap_types.ok: private INCLUDES += \
    --embed-dir=$(BUILD)/generated

# The pragma silences warnings as -isystem would, but keeps the header in the dependency files.
$(GENERATED)/soapH.h: $(CONTRACTS) wsdl/typemap.dat wsdl/security.gsoap wsdl/rules.mk
	@mkdir -p $(@D)
	@echo "GEN $(@D)"
	@{ wsdl2h -c -I $(@D) -t wsdl/typemap.dat -o $(@D)/contracts.h $< && \
	   soapcpp2 -c -1 -CS -L -x -w -I wsdl -d $(@D) $(@D)/contracts.h; } > $(@D)/log 2>&1 || \
	   { cat $(@D)/log; exit 1; }
	@sed -i '1i #pragma GCC system_header' $@

$(BUILD)/obj/wsdl/soapC.o: $(GENERATED)/soapH.h
	@mkdir -p $(@D)
	@echo "CC $(GENERATED)/soapC.c"
	@$(COMPILE) -g0 -c -o $@ $(GENERATED)/soapC.c

$(BUILD)/lib/libcommon.a: $(BUILD)/obj/wsdl/soapC.o

# The generated files must exist before the first compilation; dependency files cover rebuilds.
$(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard */*.c */*/*.c */*/*/*.c)): | generated

.PHONY: generated
generated: $(GENERATED)/soapH.h $(QUERY_FIELDS)
