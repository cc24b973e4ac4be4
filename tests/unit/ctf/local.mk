UNIT_TESTS += tests/unit/ctf/ctf_decoder
