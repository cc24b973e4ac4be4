UNIT_TESTS =
# Those that need root and the real kernel.
LIVE_UNIT_TESTS =

include tests/unit/base/local.mk
include tests/unit/bpf/local.mk
include tests/unit/cli/local.mk
include tests/unit/core/local.mk
include tests/unit/ctf/local.mk
include tests/unit/event/local.mk
include tests/unit/export/local.mk
include tests/unit/failures/local.mk
include tests/unit/findings/local.mk
include tests/unit/lib/local.mk
include tests/unit/locks/local.mk
include tests/unit/net/local.mk
include tests/unit/perf/local.mk
include tests/unit/process/local.mk
include tests/unit/profile/local.mk
include tests/unit/stacks/local.mk
include tests/unit/state/local.mk
include tests/unit/symbols/local.mk
include tests/unit/trace/local.mk
include tests/unit/ust/local.mk
include tests/unit/views/local.mk
include tests/unit/waits/local.mk

check_PROGRAMS += $(UNIT_TESTS) $(LIVE_UNIT_TESTS)
