libtracetop_a_SOURCES += \
	src/views/compare/baseline.c src/views/compare/baseline.h \
	src/views/compare/change_tables.c \
	src/views/compare/changes_view.c \
	src/views/compare/comparison.c src/views/compare/comparison.h
