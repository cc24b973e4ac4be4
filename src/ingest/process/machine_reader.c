/* SPDX-License-Identifier: MIT */
#include "ingest/process/machine_reader.h"

#include <string.h>

#include "base/clock.h"
#include "ingest/perf/mounts.h"
#include "ingest/process/proc_status.h"

/* Room for 500 interfaces. A host's own come first, before those of its containers. */
#define TEXT_BYTES 65536
/* The columns of /proc/net/dev, from 0 after the name. */
#define RECEIVED_COLUMN 0
#define SENT_COLUMN 8
/* Loopback is shown only while no other interface moves this many bytes a second. */
#define NOTABLE_RATE 65536

struct interface_traffic {
	uint64_t received;
	uint64_t sent;
};

static struct interface_traffic parse_traffic(char *at)
{
	struct interface_traffic traffic = { 0 };

	for (int column = 0; column <= SENT_COLUMN; column++) {
		traffic.sent = g_ascii_strtoull(at, &at, 10);
		if (column == RECEIVED_COLUMN)
			traffic.received = traffic.sent;
	}
	return traffic;
}

/* A count starts again when its interface is made anew. */
static uint64_t rate(uint64_t before, uint64_t after, uint64_t ns)
{
	return after > before ? (uint64_t)((double)(after - before) * NS_PER_S / (double)ns) : 0;
}

/* A sum would count a packet again at each bridge, bond and veth that it crosses. */
void machine_reader_take_traffic(struct machine_reader *reader, const char *text, uint64_t now_ns,
				 struct machine_sample *sample)
{
	g_autoptr(GHashTable) earlier = reader->interfaces;
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	uint64_t ns = MAX(now_ns - reader->read_ns, 1), most = 0;
	const char *busiest = NULL;

	reader->interfaces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	reader->read_ns = now_ns;
	/* What follows the last newline is empty, or a line that was cut. */
	for (char **line = lines; *line && line[1]; line++) {
		char *colon = strchr(*line, ':');

		if (!colon)
			continue;
		*colon = '\0';

		const char *name = g_strchug(*line);
		const struct interface_traffic now = parse_traffic(colon + 1);
		const struct interface_traffic *before =
			earlier ? g_hash_table_lookup(earlier, name) : NULL;

		g_hash_table_insert(reader->interfaces, g_strdup(name),
				    g_memdup2(&now, sizeof(now)));
		if (!before)
			continue;

		uint64_t received = rate(before->received, now.received, ns);
		uint64_t sent = rate(before->sent, now.sent, ns);
		uint64_t weight =
			strcmp(name, "lo") ? received + sent + 1 : MIN(sent, NOTABLE_RATE);

		if (busiest && weight <= most)
			continue;
		busiest = name;
		most = weight;
		sample->receive_rate = received;
		sample->send_rate = sent;
	}
	sample->interface = g_strdup(busiest);
}

static uint32_t next_hundredths(char **at)
{
	return (uint32_t)(g_ascii_strtod(*at, at) * 100 + 0.5);
}

bool machine_reader_read(struct machine_reader *reader, int proc_fd, struct machine_sample *sample)
{
	g_autofree char *text = g_malloc(TEXT_BYTES);
	char *at = text;

	*sample = (struct machine_sample){ .uptime_ns = clock_read_ns(CLOCK_BOOTTIME) };
	if (read_text_at(proc_fd, "loadavg", text, TEXT_BYTES) <= 0)
		return false;
	sample->load_1 = next_hundredths(&at);
	sample->load_5 = next_hundredths(&at);
	sample->load_15 = next_hundredths(&at);
	if (read_text_at(proc_fd, "meminfo", text, TEXT_BYTES) <= 0)
		return false;
	sample->total_bytes = proc_status_bytes(text, "MemTotal:");
	sample->available_bytes = proc_status_bytes(text, "\nMemAvailable:");
	sample->cache_bytes =
		proc_status_bytes(text, "\nCached:") + proc_status_bytes(text, "\nBuffers:");
	sample->dirty_bytes = proc_status_bytes(text, "\nDirty:");
	sample->swap_total_bytes = proc_status_bytes(text, "\nSwapTotal:");
	sample->swap_used_bytes =
		sample->swap_total_bytes -
		MIN(proc_status_bytes(text, "\nSwapFree:"), sample->swap_total_bytes);
	if (read_text_at(proc_fd, "net/dev", text, TEXT_BYTES) > 0)
		machine_reader_take_traffic(reader, text, clock_now_ns(), sample);
	return true;
}

void machine_reader_clear(struct machine_reader *reader)
{
	g_clear_pointer(&reader->interfaces, g_hash_table_unref);
}
