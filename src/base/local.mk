libtracetop_a_SOURCES += \
	src/base/clock.h \
	src/base/code_place.h \
	src/base/compare.h \
	src/base/cpulist.c src/base/cpulist.h \
	src/base/error.h \
	src/base/fields.c src/base/fields.h \
	src/base/hash.h \
	src/base/hist.c src/base/hist.h src/base/hist_buckets.h \
	src/base/intmap.c src/base/intmap.h \
	src/base/label.h \
	src/base/limits.c src/base/limits.h \
	src/base/lock_terms.h \
	src/base/safe_path.c src/base/safe_path.h \
	src/base/self_spawn.c src/base/self_spawn.h \
	src/base/output.c src/base/output.h \
	src/base/patterns.h \
	src/base/prefetch.h \
	src/base/process_details.c src/base/process_details.h \
	src/base/protobuf.h \
	src/base/request.h \
	src/base/span_spec.h \
	src/base/syscall_signatures.c src/base/syscall_signatures.def src/base/syscall_signatures.h \
	src/base/syscall_table.def src/base/syscalls.c src/base/syscalls.h \
	src/base/terms.h \
	src/base/text.c src/base/text.h \
	src/base/thread.c src/base/thread.h \
	src/base/time_spec.c src/base/time_spec.h \
	src/base/units.c src/base/units.h \
	src/base/usdt_spec.c src/base/usdt_spec.h src/base/usdt_terms.h \
	src/base/worker.c src/base/worker.h

# The socket probes are rebuilt when this changes.
SOCKET_TERMS = src/base/socket_terms.h
libtracetop_a_SOURCES += $(SOCKET_TERMS)
