libtracetop_a_SOURCES += \
	src/ingest/counters/counter_finder.c src/ingest/counters/counter_finder.h \
	src/ingest/counters/counter_reader.c src/ingest/counters/counter_reader.h \
	src/ingest/counters/counter_sampler.c src/ingest/counters/counter_sampler.h \
	src/ingest/counters/counter_scan.c src/ingest/counters/counter_scan.h \
	src/ingest/counters/counter_source.c \
	src/ingest/counters/found_page.c src/ingest/counters/found_page.h
