include src/views/compare/local.mk
include src/views/failures/local.mk
include src/views/locks/local.mk
include src/views/memory/local.mk
include src/views/net/local.mk
include src/views/profile/local.mk
include src/views/report/local.mk
include src/views/tables/local.mk
include src/views/tui/local.mk

libtracetop_a_SOURCES += \
	src/views/builder.c src/views/builder.h \
	src/views/cell.c src/views/cell.h \
	src/views/column.c src/views/column.h \
	src/views/rows.c \
	src/views/scope.c src/views/scope.h \
	src/views/sort_filter.c \
	src/views/table.c src/views/table.h \
	src/views/trend.c src/views/trend.h \
	src/views/views.h
