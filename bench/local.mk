check_PROGRAMS += bench/rows bench/scale bench/synthesize bench/traced
bench_rows_LDADD = $(SCRIPT_LDADD)
bench_scale_LDFLAGS = $(LTO)
bench_traced_LDADD =

# It runs from the build folder as itself, not through a libtool script.
noinst_PROGRAMS += bench/counter-inc
bench_counter_inc_LDADD = libtracetop-counter.la
bench_counter_inc_LDFLAGS = -no-install

EXTRA_DIST += bench/log_costs.py bench/lttng_trace.py bench/machine_speed.py \
	bench/recording_costs.py bench/run bench/servers.py bench/soak \
	bench/stack_costs.py bench/tools.py bench/ust-rate

bench: all
	$(MAKE) $(AM_MAKEFLAGS) bench/traced bench/scale bench/synthesize tests/workloads/load
	python3 -B $(srcdir)/bench/run . $(BENCH)
.PHONY: bench
