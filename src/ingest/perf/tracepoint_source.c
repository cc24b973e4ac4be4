/* SPDX-License-Identifier: MIT */
/* --event: any kernel tracepoint, through perf rings of its own, beside either kernel source. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/intmap.h"
#include "base/patterns.h"
#include "event/event_queue.h"
#include "ingest/perf/mounts.h"
#include "ingest/perf/perf_rings.h"
#include "ingest/perf/tracepoint_payload.h"
#include "ingest/source.h"

#define RING_BYTES (UINT64_C(4) << 20)
#define RESCAN_EVERY_NS NS_PER_S
#define MODULES_LIMIT (256 << 10)

struct tracepoint {
	struct tracepoint_decoder decoder;
	struct raw_field tid;
	uint32_t name_id;
	char name[];
};

struct tracepoint_source {
	struct source source;
	struct tracefs *tracefs;
	struct perf_rings rings;
	struct event_queue *names;
	struct intmap tracepoints; /* by the kernel's id */
	uint64_t scanned_ns; /* 0 before the first scan has been applied */
	bool scanning;
	bool stopped;

	/* The control worker's own. The capture thread reads them between a scan and the next job.
	 */
	GHashTable *tried; /* names */
	GPtrArray *opened; /* owns each struct tracepoint */
	guint modules_hash;
	char **available; /* this and the next are what the last scan found, or NULL */
	GHashTable *refusals; /* messages, by name */
};

static uint32_t decode(struct perf_ring *ring, const struct perf_sample *sample,
		       struct event *event)
{
	struct tracepoint_source *self = ring->owner;
	struct raw_record raw = perf_sample_raw(sample, 1);
	const struct tracepoint *tracepoint =
		raw.size >= 2 ? intmap_get(&self->tracepoints, *(const uint16_t *)raw.data) : NULL;

	if (!tracepoint || raw.size < tracepoint->tid.offset + tracepoint->tid.size)
		return 0;
	*event = (struct event){
		.time_ns = ring->last_ns,
		.type = EVENT_TRACEPOINT,
		.cpu = ring->cpu,
		.name = tracepoint->name_id,
		.task = { .tid = raw_field_signed(tracepoint->tid, raw.data), .cpu = EVENT_NO_CPU },
		.payload = { &tracepoint->decoder.decoder, raw.data, raw.size },
	};
	return 1;
}

static const struct perf_ring_ops perf_ring_ops = { .decode = decode,
						    .loss = perf_ring_report_dropped };

static bool open_on(struct perf_cpu *cpu, const struct tracepoint *tracepoint)
{
	/* Without the period, a tracepoint that counts nanoseconds gives a sample for each. */
	struct perf_event_attr attr =
		perf_sampling_attr(PERF_TYPE_TRACEPOINT, tracepoint->decoder.format->id,
				   PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW);

	return perf_cpu_open_event(cpu, 0, &attr, -1) >= 0;
}

static bool open_events(struct perf_cpu *cpu, GError **error)
{
	struct tracepoint_source *self = cpu->ring.owner;

	for (guint i = 0; i < self->opened->len; i++) {
		const struct tracepoint *tracepoint = self->opened->pdata[i];

		if (!open_on(cpu, tracepoint))
			return perf_fail(error, tracepoint->name);
	}
	return true;
}

static bool add_tracepoint(struct tracepoint_source *self, const char *name, GError **error)
{
	struct tep_event *format = tracefs_format(self->tracefs, name);
	struct tep_format_field *tid = format ? tep_find_common_field(format, "common_pid") : NULL;

	if (!tid)
		return error_set(error, ERROR_UNSUPPORTED, "cannot read the format of %s", name);

	struct tracepoint *tracepoint = g_malloc(sizeof(*tracepoint) + strlen(name) + 1);

	*tracepoint = (struct tracepoint){ .decoder = tracepoint_decoder_of(format),
					   .tid = raw_field_of(tid) };
	memcpy(tracepoint->name, name, strlen(name) + 1);
	perf_rings_for_each(cpu, &self->rings, PERF_CPU_OPENED, PERF_CPU_ACTIVE) {
		if (open_on(cpu, tracepoint) || errno == ENODEV)
			continue;
		g_free(tracepoint);
		/* The rings opened, so this EPERM is about the tracepoint and not a privilege. */
		if (errno == EPERM)
			return error_set(error, ERROR_UNSUPPORTED,
					 "the kernel does not let perf sample %s", name);
		return perf_fail(error, name);
	}
	g_ptr_array_add(self->opened, tracepoint);
	return true;
}

static void notify_unmatched(struct tracepoint_source *self, char **names)
{
	struct source_host *host = self->source.host;

	for (char **pattern = host->config->kernel_events; *pattern; pattern++) {
		g_autofree char *topic = g_strconcat("event ", *pattern, NULL);
		bool excludes = **pattern == '!';
		char **name = names;

		while (*name && fnmatch(*pattern + excludes, *name, 0))
			name++;
		if (*name)
			host->notify(host, topic, NULL);
		else if (!self->scanned_ns)
			source_notice(
				host, topic,
				"--event=%s matches no kernel tracepoint; it will %s those of a module loaded later",
				*pattern, excludes ? "exclude" : "count");
	}
}

/* Opens the matching tracepoints that are new. One that the kernel refuses is no failure. */
static bool scan(struct tracepoint_source *self, GError **error)
{
	char **patterns = self->source.host->config->kernel_events;

	self->available = tracefs_list(self->tracefs);
	for (char **name = self->available; *name; name++) {
		g_autoptr(GError) problem = NULL;

		if (!patterns_choose(patterns, *name) ||
		    !g_hash_table_add(self->tried, g_strdup(*name)) ||
		    add_tracepoint(self, *name, &problem))
			continue;
		if (!error_is(problem, ERROR_UNSUPPORTED)) {
			g_propagate_error(error, g_steal_pointer(&problem));
			return false;
		}
		g_hash_table_insert(self->refusals, *name, g_strdup(problem->message));
	}
	return true;
}

static void notify_refusal(void *name, void *message, void *host)
{
	((struct source_host *)host)->notify(host, name, message);
}

/* On the capture thread: names what scan() has opened, which can then be enabled. */
static void apply_scan(struct tracepoint_source *self)
{
	for (guint i = self->tracepoints.count; i < self->opened->len; i++) {
		struct tracepoint *tracepoint = self->opened->pdata[i];

		tracepoint->name_id = source_new_event_id(self->source.host);
		event_queue_name(self->names, clock_now_ns(), NAME_EVENT, tracepoint->name_id,
				 tracepoint->name);
		/* An open event pins its module, so no id is ever given to another tracepoint. */
		intmap_put(&self->tracepoints, tracepoint->decoder.format->id, tracepoint);
	}
	g_hash_table_foreach(self->refusals, notify_refusal, self->source.host);
	g_hash_table_remove_all(self->refusals);
	notify_unmatched(self, self->available);
	g_clear_pointer(&self->available, g_strfreev);
}

/* Listing every tracepoint takes milliseconds, so it is done only when the modules change. */
static bool modules_changed(struct tracepoint_source *self)
{
	g_autofree char *text = g_malloc(MODULES_LIMIT);
	guint old_hash = self->modules_hash;

	if (read_text_at(AT_FDCWD, "/proc/modules", text, MODULES_LIMIT) < 0)
		return false;
	self->modules_hash = 0;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (strstr(line, " Live "))
			self->modules_hash += g_str_hash(strsep(&line, " "));
	}
	return self->modules_hash != old_hash;
}

static void rescan(void *self, struct perf_job *job)
{
	if (modules_changed(self))
		scan(self, &job->error);
}

static void enable(void *owner, struct perf_job *job G_GNUC_UNUSED)
{
	perf_rings_enable(&((struct tracepoint_source *)owner)->rings, 0);
}

static void on_rescanned(void *owner, struct perf_job *job)
{
	struct tracepoint_source *self = owner;

	self->scanning = false;
	if (!self->available)
		return;
	if (job->error)
		source_notice(self->source.host, "event scan", "%s", job->error->message);
	apply_scan(self);
	perf_rings_submit(&self->rings, (struct perf_job){ .run = enable });
}

static bool poll_source(struct source *source, uint64_t now_ns, struct source_progress *progress,
			GError **error G_GNUC_UNUSED)
{
	struct tracepoint_source *self = (struct tracepoint_source *)source;

	if (self->stopped)
		return true;
	perf_rings_poll(&self->rings);
	if (!self->scanning && now_ns >= self->scanned_ns + RESCAN_EVERY_NS) {
		perf_rings_submit(&self->rings,
				  (struct perf_job){ .run = rescan, .done = on_rescanned });
		self->scanning = true;
		self->scanned_ns = now_ns;
	}
	progress->ready_ns = now_ns - SOURCE_LAG_NS;
	progress->poll_in_ns = perf_rings_poll_in_ns(&self->rings);
	return true;
}

static void stop_source(struct source *source)
{
	struct tracepoint_source *self = (struct tracepoint_source *)source;

	perf_rings_stop(&self->rings);
	self->stopped = true;
}

static void close_source(struct source *source)
{
	struct tracepoint_source *self = (struct tracepoint_source *)source;

	perf_rings_close(&self->rings);
	event_queue_free(self->names);
	intmap_clear(&self->tracepoints, NULL);
	g_ptr_array_unref(self->opened);
	g_hash_table_unref(self->refusals);
	g_strfreev(self->available);
	g_hash_table_unref(self->tried);
	tracefs_close(self->tracefs);
	g_free(self);
}

static const struct source_ops ops = {
	.name = "tracepoints",
	.poll = poll_source,
	.stop = stop_source,
	.close = close_source,
};

static bool check_patterns(char **patterns, GError **error)
{
	bool includes = false;

	for (; *patterns; patterns++) {
		if (!g_regex_match_simple("^!?(\\*|[^\\s:/,!][^\\s:/,]*:[^\\s:/,]+)$", *patterns,
					  G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0))
			return error_set(
				error, ERROR_USAGE,
				"--event=%s: expected SYSTEM:NAME, such as sched:sched_switch or 'block:*'",
				*patterns);
		includes = includes || **patterns != '!';
	}
	return includes ||
	       error_set(error, ERROR_USAGE, "--event only excludes: add a pattern without '!'");
}

struct source *tracepoint_source_open(struct source_host *host, GError **error)
{
	char **patterns = host->config->kernel_events;

	if (!patterns || !check_patterns(patterns, error))
		return NULL;

	struct tracepoint_source *self = g_new0(struct tracepoint_source, 1);
	struct perf_rings_config config = { .ops = &perf_ring_ops,
					    .owner = self,
					    .merge = host->merge,
					    .first_rank = RANK_APP(0),
					    .wanted_bytes = host->config->buffer_bytes,
					    .default_bytes = RING_BYTES,
					    .open_events = open_events };

	self->source = (struct source){ &ops, host };
	self->names = event_queue_new(host->merge, RANK_SETUP);
	self->tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	self->opened = g_ptr_array_new_with_free_func(g_free);
	self->refusals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	self->tracefs = tracefs_open(error);
	modules_changed(self);
	if (!self->tracefs || !perf_rings_open(&self->rings, &config, error) ||
	    !scan(self, error)) {
		close_source(&self->source);
		return NULL;
	}
	apply_scan(self);
	perf_rings_enable(&self->rings, 0);
	self->scanned_ns = clock_now_ns();
	if (perf_rings_start(&self->rings, error))
		return &self->source;
	close_source(&self->source);
	return NULL;
}
