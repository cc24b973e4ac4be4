if WITH_LTTNG
UNIT_TESTS += tests/unit/ust/ust_daemon
endif
UNIT_TESTS += tests/unit/ust/ust_ring
tests_unit_ust_ust_ring_SOURCES = tests/unit/ust/ust_ring.c \
	tests/unit/ust/fake_ring.h
