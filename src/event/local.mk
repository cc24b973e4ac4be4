libtracetop_a_SOURCES += \
	src/event/event.h src/event/events.def \
	src/event/failure_events.def src/event/lock_events.def src/event/process_events.def \
	src/event/memory_events.def src/event/socket_events.def src/event/stack_events.def \
	src/event/event_schema.c src/event/event_schema.h \
	src/event/task_table.c src/event/task_table.h \
	src/event/event_buffer.c src/event/event_buffer.h \
	src/event/event_queue.c src/event/event_queue.h \
	src/event/event_classes.c src/event/event_classes.h \
	src/event/event_layout.c src/event/event_layout.h \
	src/event/merge.c src/event/merge.h \
	src/event/payload_schema.c src/event/payload_schema.h \
	src/event/process_wants.h \
	src/event/recording_format.h src/event/recording_frames.h
