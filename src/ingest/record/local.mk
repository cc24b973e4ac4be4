libtracetop_a_SOURCES += \
	src/dump.c src/dump.h src/dump_line.c src/dump_line.h \
	src/ingest/record/catalog.c src/ingest/record/catalog.h \
	src/ingest/record/encoder.c src/ingest/record/encoder.h \
	src/ingest/record/format.h \
	src/ingest/record/gloss.c src/ingest/record/gloss.h \
	src/ingest/record/history.c src/ingest/record/history.h \
	src/ingest/record/layout.c src/ingest/record/layout.h \
	src/ingest/record/layout_table.h src/ingest/record/layout_unpack.h \
	src/ingest/record/recorder.c \
	src/ingest/record/reel.c src/ingest/record/reel.h \
	src/ingest/record/replay_source.c \
	src/ingest/record/scene.c src/ingest/record/scene.h \
	src/ingest/record/scene_apps.c src/ingest/record/scene_apps.h \
	src/ingest/record/scene_fds.c src/ingest/record/scene_fds.h \
	src/ingest/record/scene_parts.h src/ingest/record/scene_tell.c \
	src/ingest/record/shape.c src/ingest/record/shape.h \
	src/ingest/record/shelf.c src/ingest/record/shelf.h \
	src/ingest/record/store.c src/ingest/record/store.h \
	src/ingest/record/take.c src/ingest/record/take.h \
	src/ingest/record/tape.c src/ingest/record/tape.h

check_PROGRAMS += bench/synthesize

RECORD_TESTS = tests/unit/record_fixture tests/unit/record_format tests/unit/recorder
REELS = tests/unit/reels.c tests/unit/reels.h
check_PROGRAMS += $(RECORD_TESTS)
tests_unit_record_fixture_SOURCES = tests/unit/record_fixture.c $(REELS)
tests_unit_record_format_SOURCES = tests/unit/record_format.c $(REELS)
tests_unit_recorder_SOURCES = tests/unit/recorder.c $(REELS)
tests_unit_recorder_LDADD = $(SCRIPT_LDADD)
TESTS += $(RECORD_TESTS)
EXTRA_DIST += tests/fixtures/recording-1 tests/fuzz/recording.c tests/fuzz/seeds/recording \
	docs/recordings.md
TESTS += tests/live/dump.py tests/live/record.py
EXTRA_DIST += tests/live/dump.py tests/live/record.py
