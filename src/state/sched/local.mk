libtracetop_a_SOURCES += \
	src/state/sched/blame.c src/state/sched/blame.h \
	src/state/sched/irq_tracker.c src/state/sched/irq_tracker.h \
	src/state/sched/lock_tracker.c src/state/sched/lock_tracker.h \
	src/state/sched/off_cpu.c src/state/sched/off_cpu.h \
	src/state/sched/pmu_tracker.c src/state/sched/pmu_tracker.h \
	src/state/sched/reclaim_tracker.c src/state/sched/reclaim_tracker.h \
	src/state/sched/sched_data.h \
	src/state/sched/sched_tracker.c src/state/sched/sched_tracker.h \
	src/state/sched/short_lived_tracker.c src/state/sched/short_lived_tracker.h \
	src/state/sched/stall_tracker.c src/state/sched/stall_tracker.h \
	src/state/sched/usage_tracker.c src/state/sched/usage_tracker.h \
	src/state/sched/wakers.c src/state/sched/wakers.h
