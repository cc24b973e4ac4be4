# These are committed, so that a cross-build need not run the generator. `make update-manual` makes
# them anew from their templates, and tests/replay/manual.py fails until it has.
GENERATED = man/tracetop.1 dist/completion/tracetop dist/completion/_tracetop
noinst_PROGRAMS += man/generate

.PHONY: update-manual
update-manual: man/generate$(EXEEXT)
	$(AM_V_GEN)for file in $(GENERATED); do \
		man/generate $(srcdir)/$$file.in >man/generated && \
		mv man/generated $(srcdir)/$$file || exit; \
	done

dist_man_MANS += man/tracetop.1 man/tracetop-counter.3
EXTRA_DIST += man/tracetop.1.in
