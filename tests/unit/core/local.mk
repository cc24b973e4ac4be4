UNIT_TESTS += tests/unit/core/merge tests/unit/core/pipeline tests/unit/core/snapshot_queue
tests_unit_core_merge_LDADD = $(SCRIPT_LDADD)
tests_unit_core_snapshot_queue_LDADD = $(SCRIPT_LDADD)
