UNIT_TESTS += tests/unit/net/connections tests/unit/net/probe_budget tests/unit/net/socket_findings
tests_unit_net_socket_findings_LDADD = $(SCRIPT_LDADD)
