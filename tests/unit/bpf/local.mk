UNIT_TESTS += tests/unit/bpf/governor tests/unit/bpf/ring_reader
