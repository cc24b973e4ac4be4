libtracetop_a_SOURCES += \
	src/base/clock.h src/base/error.h src/base/fields.h src/base/label.h \
	src/base/request.h src/base/terms.h \
	src/base/hist.c src/base/hist.h \
	src/base/intmap.c src/base/intmap.h \
	src/base/syscalls.c src/base/syscalls.h \
	src/base/units.c src/base/units.h \
	src/ingest/event.h src/ingest/recorder.h \
	src/ingest/merge.c src/ingest/merge.h \
	src/ingest/queue.c src/ingest/queue.h \
	src/ingest/source.c src/ingest/source.h \
	src/state/account.c src/state/account.h src/state/ledger.h src/state/machine.h
