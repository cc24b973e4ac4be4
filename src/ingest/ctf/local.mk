libtracetop_a_SOURCES += \
	src/ingest/ctf/batch.c src/ingest/ctf/batch.h \
	src/ingest/ctf/decode.c src/ingest/ctf/decode.h \
	src/ingest/ctf/file_reader.c src/ingest/ctf/reader.h \
	src/ingest/ctf/find.c src/ingest/ctf/find.h \
	src/ingest/ctf/lane.c src/ingest/ctf/lane.h \
	src/ingest/ctf/layout.c src/ingest/ctf/layout.h src/ingest/ctf/walk.c \
	src/ingest/ctf/metadata.c src/ingest/ctf/metadata.h \
	src/ingest/ctf/relay_source.c src/ingest/ctf/trace_source.c \
	src/ingest/ctf/rules.h src/ingest/ctf/rules_contexts.c src/ingest/ctf/rules_devices.c \
	src/ingest/ctf/rules_fds.c src/ingest/ctf/rules_sched.c \
	src/ingest/ctf/rules_statedump.c src/ingest/ctf/rules_syscalls.c \
	src/ingest/ctf/translate.c src/ingest/ctf/translate.h \
	src/ingest/ctf/tsdl.c src/ingest/ctf/tsdl.h \
	src/ingest/ctf/tsdl_tokens.c src/ingest/ctf/tsdl_types.c \
	src/ingest/ctf/ust.c src/ingest/ctf/ust.h

if WITH_BABELTRACE
libtracetop_a_SOURCES += \
	src/ingest/ctf/babeltrace.c \
	src/ingest/ctf/graph.c src/ingest/ctf/graph.h \
	src/ingest/ctf/mirror.c src/ingest/ctf/mirror.h
endif

check_PROGRAMS += tests/unit/ctf_decoder
ctf_scripts = tests/live/trace_damage.py tests/live/trace_dialects.py tests/live/trace_real.py \
	tests/live/trace_relay.py
TESTS += tests/unit/ctf_decoder $(ctf_scripts)
EXTRA_DIST += $(ctf_scripts) docs/traces.md bench/lttng_trace.py \
	tests/lib/ctf_story.py tests/lib/ctf_writer.py tests/lib/traces.py \
	tests/fuzz/ctf_metadata.c tests/fuzz/seeds/ctf_metadata \
	tests/fuzz/ctf_packets.c tests/fuzz/seeds/ctf_packets
