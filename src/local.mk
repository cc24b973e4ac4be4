libtracetop_a_SOURCES += \
	src/base/clock.h \
	src/base/error.h \
	src/base/fields.h \
	src/base/hist.c src/base/hist.h \
	src/base/intmap.c src/base/intmap.h \
	src/base/label.h \
	src/base/request.h \
	src/base/syscalls.c src/base/syscalls.h \
	src/base/terms.h \
	src/base/units.c src/base/units.h \
	src/dump.h \
	src/ingest/event.h \
	src/ingest/governor.c src/ingest/governor.h \
	src/ingest/merge.c src/ingest/merge.h \
	src/ingest/queue.c src/ingest/queue.h \
	src/ingest/recorder.h \
	src/ingest/source.c src/ingest/source.h \
	src/state/account.c src/state/account.h \
	src/state/app_report.h \
	src/state/blame.c src/state/blame.h \
	src/state/budget.c \
	src/state/calls.c \
	src/state/cpus.c \
	src/state/cut.c \
	src/state/disks.c src/state/disks.h \
	src/state/feed.c src/state/feed.h \
	src/state/files.c src/state/files.h \
	src/state/findings.c src/state/findings.h \
	src/state/findings_machine.c \
	src/state/findings_sched.c \
	src/state/graveyard.c src/state/graveyard.h \
	src/state/ledger.h \
	src/state/machine.h \
	src/state/record.c src/state/record.h \
	src/state/recovery.c \
	src/state/roster.c src/state/roster.h \
	src/state/sched.c \
	src/state/selection.c \
	src/state/snapshot.c src/state/snapshot.h \
	src/state/stalls.c src/state/stalls.h \
	src/state/state.c src/state/state.h \
	src/state/threads.c \
	src/state/totals.c src/state/totals.h
