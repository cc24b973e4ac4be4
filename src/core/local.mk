libtracetop_a_SOURCES += \
	src/core/capture.c src/core/capture.h \
	src/core/finding_trigger.c src/core/finding_trigger.h \
	src/core/governor.c src/core/governor.h \
	src/core/log_player.c src/core/log_player.h \
	src/core/pipeline.c src/core/pipeline.h src/core/pipeline_part.c \
	src/core/snapshot_queue.c src/core/snapshot_queue.h \
	src/core/source_set.c src/core/source_set.h
