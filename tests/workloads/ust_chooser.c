/* SPDX-License-Identifier: MIT */
/*
 * Asks of the UST source what the Apps view does: prints the tracepoints on offer on one line, then
 * captures the one in its argument, and prints the names of the first ten events that it gets.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "ingest/source.h"

struct chooser {
	struct source_host host;
	GHashTable *names;
	bool offered;
	int seen;
};

static void notify(struct source_host *host G_GNUC_UNUSED, const char *topic, const char *text)
{
	g_printerr("%s: %s\n", topic, text ? text : "withdrawn");
}

static void offer(struct source_host *host, char **names)
{
	g_autofree char *line = g_strjoinv(" ", names);

	puts(line);
	g_strfreev(names);
	((struct chooser *)host)->offered = true;
}

static void take(void *context, const struct event *events, uint32_t count)
{
	struct chooser *chooser = context;

	for (const struct event *event = events; event < events + count; event++) {
		if (event->type == EVENT_NAME)
			g_hash_table_insert(chooser->names, GUINT_TO_POINTER(event->naming.id),
					    g_strdup(event->naming.text));
		else if (!(event->flags & EVENT_UNCOUNTED) && chooser->seen++ < 10)
			puts(g_hash_table_lookup(chooser->names, GUINT_TO_POINTER(event->name)));
	}
}

static void step(struct chooser *chooser, struct source *source)
{
	struct source_progress progress = { .ready_ns = UINT64_MAX };

	usleep(5000);
	source->ops->poll(source, clock_now_ns(), &progress, NULL);
	merge_run(chooser->host.merge, progress.ready_ns, UINT64_MAX, take, chooser);
}

int main(int argc, char **argv)
{
	const struct source_config config = { 0 };
	struct chooser chooser = { .host = { .config = &config,
					     .merge = merge_new(),
					     .notify = notify,
					     .offer_events = offer },
				   .names = g_hash_table_new_full(NULL, NULL, NULL, g_free) };
	struct source *source = ust_source_open(&chooser.host, NULL);

	alarm(60);
	source->ops->request(source, &(struct request){ .type = REQUEST_LIST_EVENTS });
	while (!chooser.offered)
		step(&chooser, source);
	source->ops->request(
		source, &(struct request){ .type = REQUEST_ENABLE_UST, .text = argv[argc - 1] });
	while (chooser.seen < 10)
		step(&chooser, source);
	source->ops->close(source);
	merge_free(chooser.host.merge);
	g_hash_table_unref(chooser.names);
	return 0;
}
