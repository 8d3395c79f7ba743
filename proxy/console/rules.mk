# The console's files are embedded in the proxy unmodified. D3 comes from Debian's packages.
CONSOLE_FILES := $(filter-out %/eslint.config.js proxy/console/node_modules/%,$(sort $(wildcard \
    $(addprefix proxy/console/,*.html *.svg *.js */*.js */*.css))))
CONSOLE_BUILD := $(BUILD)/console
D3_DIRECTORY ?= /usr/share/nodejs
# D3 modules in dependency order.
D3_MODULES := array collection color format interpolate time time-format scale scale-chromatic \
              dispatch timer quadtree force selection axis path shape
console_line = '{"console/$(2)", (const unsigned char[]){' '\#embed <$(1)>' ', 0}},'

$(D3_DIRECTORY)/%.js:
	$(error $@ is missing; `make packages` installs it)

$(CONSOLE_BUILD)/d3.js: $(foreach name,$(D3_MODULES),$(D3_DIRECTORY)/d3-$(name)/dist/d3-$(name).min.js)
	@mkdir -p $(@D)
	@sed -s '$$a;' $^ >$@

# The directories are prerequisites so that a new or deleted file triggers a rebuild.
$(CONSOLE_BUILD)/console_files.inc: $(sort $(dir $(CONSOLE_FILES))) proxy/console/rules.mk
	@mkdir -p $(@D)
	@printf '%s\n' $(call console_line,$(CONSOLE_BUILD)/d3.js,d3.js) $(foreach file,$(CONSOLE_FILES),\
	    $(call console_line,$(file),$(file:proxy/console/%=%))) >$@

$(BUILD)/obj/proxy/console/console.o: $(CONSOLE_BUILD)/d3.js $(CONSOLE_BUILD)/console_files.inc
$(BUILD)/obj/proxy/console/%.o $(BUILD)/lint/proxy/console/%.ok: private INCLUDES += -I$(CONSOLE_BUILD)

# Only these checks need Node.js.
proxy/console/node_modules/.package-lock.json: proxy/console/package-lock.json
	@command -v npm >/dev/null || .ci/install-packages npm
	cd proxy/console && npm ci --ignore-scripts --no-audit --no-fund --silent

.PHONY: lint-console
lint-console: proxy/console/node_modules/.package-lock.json
	@cd proxy/console && PATH=$$PWD/node_modules/.bin:$$PATH && \
	    prettier --log-level warn --check . && eslint . && tsc
