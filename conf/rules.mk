# Installing and packaging. `make install-PROGRAM` installs one program and its supporting files.
NAMES := $(notdir $(PROGRAMS))
DAEMONS := fedmine-agent fedmine-proxy
INSTALLED = $(DESTDIR)$(PREFIX)
PUT = install -D -m 644

$(BUILD)/manuals/%.1: $(BUILD)/bin/% conf/packaging/manuals.py
	@mkdir -p $(@D)
	@$(PYTHON) conf/packaging/manuals.py man $< > $@

$(BUILD)/manuals/%.bash: $(BUILD)/bin/% conf/packaging/manuals.py
	@mkdir -p $(@D)
	@$(PYTHON) conf/packaging/manuals.py bash $< > $@

.PHONY: install uninstall deb install-header install-library install-manual install-notices \
        $(NAMES:%=install-%) $(DAEMONS:%=install-service-%)
install: $(NAMES:%=install-%)
install-fedmine: install-header install-library install-manual
install-fedmine-agent: install-service-fedmine-agent
install-fedmine-proxy: install-service-fedmine-proxy

$(NAMES:%=install-%): install-%: $(BUILD)/bin/% $(BUILD)/manuals/%.1 $(BUILD)/manuals/%.bash
	@echo "INSTALL $(INSTALLED)/bin/$*"
	@install -D -t "$(INSTALLED)/bin" $<
	@$(PUT) -t "$(INSTALLED)/share/man/man1" $(BUILD)/manuals/$*.1
	@$(PUT) $(BUILD)/manuals/$*.bash "$(INSTALLED)/share/bash-completion/completions/$*"
	@$(PUT) LICENSE "$(INSTALLED)/share/doc/$*/copyright"

# Expands the templates $(1), and installs the output as lib/$(2).
fill = sed 's|@BIN@|$(PREFIX)/bin|g; s|@NAME@|$*|g' $(1) | $(PUT) /dev/stdin "$(INSTALLED)/lib/$(2)"
units = $(basename $(notdir $(wildcard conf/systemd/$(1)*.service.in)))

$(DAEMONS:%=install-service-%): install-service-%:
	@$(foreach unit,$(call units,$*),\
	    $(call fill,conf/systemd/$(unit).in conf/systemd/shared.in,systemd/system/$(unit)) &&) true
	@$(call fill,conf/systemd/sysusers.in,sysusers.d/$*.conf)
	@$(call fill,conf/systemd/tmpfiles.in,tmpfiles.d/$*.conf)
	@$(PUT) -t "$(INSTALLED)/share/doc/$*" conf/$(*:fedmine-%=%).conf

# The proxy embeds D3, so D3's license notices are installed with it.
install-fedmine-proxy: install-notices
install-notices:
	@cat /dev/null $(wildcard $(D3_MODULES:%=/usr/share/doc/node-d3-%/copyright)) | \
	    $(PUT) /dev/stdin "$(INSTALLED)/share/doc/fedmine-proxy/copyright.d3"

install-header:
	@$(PUT) -t "$(INSTALLED)/include" common/include/fedmine_plugin.h

install-library: $(LIBRARY)
	@$(PUT) -t "$(INSTALLED)/include" common/include/fedmine.h common/include/fedmine_remote.h
	@$(PUT) -t "$(INSTALLED)/lib" $<
	@ln -sf $(<F) "$(INSTALLED)/lib/$(SONAME)"
	@ln -sf $(SONAME) "$(INSTALLED)/lib/libfedmine.so"
	@sed 's|@PREFIX@|$(PREFIX)|; s|@VERSION@|$(VERSION)|' common/api/fedmine.pc.in | \
	    $(PUT) /dev/stdin "$(INSTALLED)/lib/pkgconfig/fedmine.pc"

# Preserves the repository's directory layout, so that relative links remain valid.
MANUAL := $(wildcard *.md LICENSE docs/*.* docs/*/*.* conf/*.conf wsdl/*.wsdl.in xml/*.xsd \
                     examples/*.* examples/*/*.* common/include/*.h)
install-manual: $(BUILD)/generated/wsdl/fedmine.wsdl $(BUILD)/generated/wsdl/site.wsdl
	@$(PUT) -t "$(INSTALLED)/share/doc/fedmine/wsdl" $^
	@for file in $(filter-out %.pyc,$(MANUAL)); do \
	    $(PUT) $$file "$(INSTALLED)/share/doc/fedmine/$$file" || exit; done

uninstall:
	rm -f "$(INSTALLED)/include/fedmine_plugin.h" "$(INSTALLED)/include/fedmine.h" \
	    "$(INSTALLED)/include/fedmine_remote.h" \
	    "$(INSTALLED)"/lib/libfedmine.so* "$(INSTALLED)/lib/pkgconfig/fedmine.pc"
	for name in $(NAMES); do \
	    rm -rf "$(INSTALLED)"/bin/$$name "$(INSTALLED)"/share/doc/$$name \
	        "$(INSTALLED)"/share/man/man1/$$name.1 \
	        "$(INSTALLED)"/share/bash-completion/completions/$$name \
	        "$(INSTALLED)"/lib/sysusers.d/$$name.conf "$(INSTALLED)"/lib/tmpfiles.d/$$name.conf; done
	rm -f $(foreach unit,$(call units,),"$(INSTALLED)/lib/systemd/system/$(unit)")

deb:
	@.ci/install-packages build deb
	@$(MAKE) $(PARALLEL) $(NAMES:%=deb-%)

.PHONY: $(NAMES:%=deb-%)
$(NAMES:%=deb-%): deb-%: $(BUILD)/bin/%
	@rm -rf $(BUILD)/deb/$*
	@$(MAKE) install-$* PREFIX=/usr DESTDIR=$(BUILD)/deb/$*/debian/$*
	@conf/packaging/deb.sh $* $(VERSION) $(BUILD)/deb/$*
