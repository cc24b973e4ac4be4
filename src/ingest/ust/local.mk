libtracetop_a_SOURCES += \
	src/ingest/ust/guarded_mmap.c src/ingest/ust/guarded_mmap.h \
	src/ingest/ust/ust_classes.c src/ingest/ust/ust_classes.h \
	src/ingest/ust/ust_clocks.c src/ingest/ust/ust_clocks.h \
	src/ingest/ust/ust_event.c src/ingest/ust/ust_event.h \
	src/ingest/ust/ust_ring.c src/ingest/ust/ust_ring.h \
	src/ingest/ust/ust_source.c \
	src/ingest/ust/ust_stream.c src/ingest/ust/ust_stream.h

if WITH_LTTNG
libtracetop_a_SOURCES += \
	src/ingest/ust/ust_control.c src/ingest/ust/ust_control.h \
	src/ingest/ust/ust_daemon.c src/ingest/ust/ust_daemon.h \
	src/ingest/ust/ust_reader.c src/ingest/ust/ust_reader.h \
	src/ingest/ust/ust_session.c src/ingest/ust/ust_session.h
endif
