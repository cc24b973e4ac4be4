bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = dist/completion/tracetop
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = dist/completion/_tracetop
dist_doc_DATA = dist/presets
EXTRA_DIST += dist/completion/tracetop.in dist/completion/_tracetop.in \
	dist/tracetop-log.service.in dist/tracetop-prometheus.service.in

dist_pkgdata_DATA = dist/tracetop-alerts.yml

# systemd looks under lib, whatever libdir is.
unitdir = $(prefix)/lib/systemd/system
unit_DATA = dist/tracetop-log.service dist/tracetop-prometheus.service
CLEANFILES += $(unit_DATA)

dist/%.service: dist/%.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) dist && sed 's|[@]bindir@|$(bindir)|' $(srcdir)/$@.in >$@
