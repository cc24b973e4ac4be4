# Synthetic events for the unit tests.
check_LIBRARIES = tests/unit/lib/libscript.a
tests_unit_lib_libscript_a_SOURCES = tests/unit/lib/script.c tests/unit/lib/script.h \
	tests/unit/lib/stack_script.c tests/unit/lib/stack_script.h
SCRIPT_LDADD = tests/unit/lib/libscript.a $(LDADD)
