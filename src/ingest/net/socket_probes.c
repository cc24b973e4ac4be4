/* SPDX-License-Identifier: MIT */
#include "ingest/net/socket_probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/bpf/bpf_attach.h"
#include "ingest/bpf/bpf_programs.h"

/* Clang's analyzer assumes that no function of a system header frees anything. */
#ifdef __clang_analyzer__
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include "ingest/net/sockets.skel.h"

#define RECORDS_PER_READ 64

static int take_from_ring(void *context, void *record, size_t size G_GNUC_UNUSED)
{
	struct socket_probes *probes = context;

	probes->sink(probes->context, record);
	return 0;
}

int socket_probes_open(struct socket_probes *probes, socket_record_sink *sink, void *context)
{
	struct timespec jiffy;

	bpf_programs_watch_libbpf();
	probes->sink = sink;
	probes->context = context;
	probes->object = sockets_bpf__open_opts(bpf_programs_open_options());
	if (!probes->object || sockets_bpf__load(probes->object) ||
	    clock_getres(CLOCK_MONOTONIC_COARSE, &jiffy))
		return errno;
	probes->shared = &probes->object->bss->shared;
	probes->shared->jiffy_ns = jiffy.tv_nsec;
	probes->shared->shortest_jiffies = (SHORTEST_DELAY_NS + jiffy.tv_nsec - 1) / jiffy.tv_nsec;
	wakeup_listener_open(&probes->wakeup, &probes->shared->wakeup,
			     probes->object->maps.wakeup_ring);
	probes->ring = ring_buffer__new(bpf_map__fd(probes->object->maps.ring), take_from_ring,
					probes, NULL);
	return probes->ring ? 0 : errno;
}

void socket_probes_close(struct socket_probes *probes)
{
	wakeup_listener_close(&probes->wakeup);
	ring_buffer__free(probes->ring);
	sockets_bpf__destroy(probes->object);
}

#define ATTACH(probes, name) \
	((probes)->object->links.name = bpf_program__attach((probes)->object->progs.name))
#define DETACH(probes, name) bpf_link__destroy(g_steal_pointer(&(probes)->object->links.name))

static void detach_above(struct socket_probes *probes, enum socket_coverage coverage)
{
	struct socket_globals *shared = probes->shared;

	shared->coverage = coverage;
	shared->packets_since_ns = 0;
	DETACH(probes, on_data_ready);
	DETACH(probes, on_packet_sent);
	DETACH(probes, on_packet_received);
	if (coverage < COVERAGE_READS) {
		DETACH(probes, on_buffer_consumed);
		DETACH(probes, on_tcp_packet);
		DETACH(probes, on_tcp_read);
	}
	if (coverage < COVERAGE_CONNECTIONS) {
		DETACH(probes, on_tcp_state);
		shared->use_generation++;
	}
}

/* Attaches what this coverage adds to the one before. */
static bool attach_next(struct socket_probes *probes, enum socket_coverage coverage)
{
	struct socket_globals *shared = probes->shared;

	if (coverage == COVERAGE_CONNECTIONS) {
		shared->use_generation++;
		return ATTACH(probes, on_tcp_state);
	}
	if (coverage == COVERAGE_READS) {
		shared->exchange_generation++;
		return ATTACH(probes, on_tcp_read) && ATTACH(probes, on_tcp_packet) &&
		       ATTACH(probes, on_buffer_consumed);
	}
	if (!ATTACH(probes, on_packet_received) || !ATTACH(probes, on_packet_sent))
		return false;
	/* Before Linux 6.3 this one fails, and Unix requests count from their read. */
	ATTACH(probes, on_data_ready);
	shared->packets_since_ns = shared->swept_ns + 1;
	return true;
}

int socket_probes_cover(struct socket_probes *probes, enum socket_coverage coverage)
{
	struct socket_globals *shared = probes->shared;

	if (coverage < shared->coverage)
		detach_above(probes, coverage);
	for (; shared->coverage < coverage; shared->coverage++) {
		if (!attach_next(probes, shared->coverage + 1)) {
			int code = errno;

			detach_above(probes, shared->coverage);
			return code;
		}
	}
	return 0;
}

int socket_probes_attach(struct socket_probes *probes)
{
	return ATTACH(probes, sweep) ? socket_probes_cover(probes, COVERAGE_PACKETS) : errno;
}

void socket_probes_drain(struct socket_probes *probes)
{
	ring_buffer__consume(probes->ring);
}

/* Closes `fd`, which is negative if the iterator could not be opened. */
static int read_sweep(int fd, socket_record_sink *sink, void *context)
{
	struct named_socket_record records[RECORDS_PER_READ];
	ssize_t got;

	if (fd < 0)
		return errno;
	/*
	 * The kernel buffers whole records, so a read of whole records splits none. It says EAGAIN
	 * after a million descriptors of which none gave a record.
	 */
	while ((got = read(fd, records, sizeof(records))) > 0 || (got && errno == EAGAIN))
		for (ssize_t i = 0; i < got / (ssize_t)sizeof(*records); i++)
			sink(context, &records[i]);

	int code = got ? errno : 0;

	close(fd);
	return code;
}

int socket_probes_sweep(struct socket_probes *probes)
{
	return read_sweep(bpf_iter_create(bpf_link__fd(probes->object->links.sweep)), probes->sink,
			  probes->context);
}

int socket_probes_sweep_thread(struct socket_probes *probes, int32_t local_tid,
			       socket_record_sink *sink, void *context)
{
	int program_fd = bpf_program__fd(probes->object->progs.sweep);

	return read_sweep(bpf_open_task_iterator(program_fd, 0, local_tid), sink, context);
}
