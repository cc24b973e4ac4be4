libtracetop_a_SOURCES += \
	src/views/screen/keys.c src/views/screen/keys.h \
	src/views/screen/settings.c src/views/screen/settings.h \
	src/views/screen/terminal.c src/views/screen/terminal.h \
	src/views/screen/theme.c src/views/screen/theme.h

EXTRA_DIST += tests/lib/terminal.py
