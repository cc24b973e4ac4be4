libtracetop_a_SOURCES += \
	src/base/text.c src/base/text.h \
	src/views/views.h src/views/cell.h src/views/column.h src/views/scope.h \
	src/views/table.h src/views/trend.h
