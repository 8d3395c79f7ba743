# Only the proxy runs Lua. The linker drops both libraries from programs that do not call them.
$(BUILD)/obj/proxy/scripts/%.o $(BUILD)/lint/proxy/scripts/%.ok: private INCLUDES += \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags lua5.4))
LIBS += $(shell pkg-config --libs lua5.4 libseccomp)

include proxy/console/rules.mk
