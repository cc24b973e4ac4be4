libtracetop_a_SOURCES += \
	src/cli/baseline_reader.c src/cli/baseline_reader.h \
	src/cli/check.c src/cli/check.h \
	src/cli/command.c src/cli/command.h \
	src/cli/option_table.c src/cli/option_table.h \
	src/cli/options.c src/cli/options.h src/cli/options_internal.h \
	src/cli/options_checks.c src/cli/options_config.c src/cli/options_values.c \
	src/cli/out_of_memory.c src/cli/out_of_memory.h \
	src/cli/presets.c src/cli/presets.h \
	src/cli/settings.c src/cli/settings.h \
	src/cli/settings_syntax.c src/cli/settings_syntax.h \
	src/cli/span_events.c src/cli/span_events.h \
	src/cli/supervisor.c src/cli/supervisor.h \
	src/cli/trigger_option.c src/cli/trigger_option.h

# The presets are built in, as a C string, so that tracetop needs no file beside it.
BUILT_SOURCES += src/cli/presets.inc
CLEANFILES += src/cli/presets.inc

src/cli/presets.inc: dist/presets
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $(srcdir)/dist/presets >$@

src/cli/presets.$(OBJEXT): src/cli/presets.inc
