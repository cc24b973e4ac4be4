/* SPDX-License-Identifier: MIT */
/* The header's line of what top shows: load, memory, swap, the busiest disk and the network. */
#include "views/tui/frame.h"

#include "base/clock.h"
#include "state/public/process_report.h"

#define MACHINE_FIELD_LIMIT 7
#define GAP 2
/* Counting tasks visits every thread, so it is left out where the count has no chance to fit. */
#define TASKS_MIN_WIDTH 100
#define FULL_PERCENT 90

struct machine_field {
	const char *label;
	char brief[48]; /* empty for a field that is shown whole or not at all */
	char whole[64];
	bool full; /* what it measures is nearly used up */
	bool shown_whole;
};

struct machine_line {
	enum charset charset;
	int count;
	struct machine_field fields[MACHINE_FIELD_LIMIT];
};

#define SET(text, ...) g_snprintf(text, sizeof(text), __VA_ARGS__)

static struct machine_field *add_field(struct machine_line *line, const char *label)
{
	line->fields[line->count].label = label;
	return &line->fields[line->count++];
}

static struct cell_text bytes_text(const struct machine_line *line, uint64_t bytes)
{
	return cell_number(UNIT_BYTES, (double)bytes, line->charset);
}

static void add_usage(struct machine_line *line, const char *label, uint64_t used, uint64_t total)
{
	struct machine_field *field = add_field(line, label);
	double percent = total ? 100.0 * (double)used / (double)total : 0;

	field->full = percent >= FULL_PERCENT;
	if (!total) {
		SET(field->brief, "none");
		SET(field->whole, "none");
		return;
	}
	SET(field->brief, "%.0f%%", percent);
	SET(field->whole, "%s of %s", field->brief, bytes_text(line, total).text);
}

static void add_load_and_memory(struct machine_line *line, const struct machine_status *machine)
{
	struct machine_field *load = add_field(line, "load");

	SET(load->brief, "%.2f", machine->load[0]);
	SET(load->whole, "%s %.2f %.2f", load->brief, machine->load[1], machine->load[2]);
	add_usage(line, "mem", machine->total_bytes - machine->available_bytes,
		  machine->total_bytes);
	add_usage(line, "swap", machine->swap_used_bytes, machine->swap_total_bytes);
}

static void add_disk(struct machine_line *line, const struct snapshot *snapshot)
{
	const struct disk_record *busiest = NULL;
	double seconds = (double)(snapshot->end_ns - snapshot->start_ns) / NS_PER_S;

	if (!(snapshot->capabilities & CAPABILITY_BLOCK) || seconds <= 0)
		return;
	for (uint32_t i = 0; i < snapshot->disk_count; i++)
		if (snapshot->disks[i].busy_ns > (busiest ? busiest->busy_ns : 0))
			busiest = &snapshot->disks[i];

	struct machine_field *field = add_field(line, "disk");

	if (!busiest) {
		SET(field->brief, "idle");
		SET(field->whole, "idle");
		return;
	}

	double percent = 100.0 * (double)busiest->busy_ns / NS_PER_S / seconds;
	double rate = (double)(busiest->read_bytes + busiest->write_bytes) / seconds;

	field->full = percent >= FULL_PERCENT;
	SET(field->brief, "%.16s %.0f%%", busiest->name ? busiest->name : "?", percent);
	SET(field->whole, "%s %s/s", field->brief, bytes_text(line, (uint64_t)rate).text);
}

static void add_network(struct machine_line *line, const struct machine_status *machine)
{
	if (!*machine->interface)
		return;

	struct machine_field *field = add_field(line, "net");
	/* Loopback receives each byte that it sends. */
	uint64_t rate =
		machine->send_rate + (strcmp(machine->interface, "lo") ? machine->receive_rate : 0);

	SET(field->brief, "%s/s", bytes_text(line, rate).text);
	SET(field->whole, "%s in %s/s out %s/s", machine->interface,
	    bytes_text(line, machine->receive_rate).text,
	    bytes_text(line, machine->send_rate).text);
}

struct task_counts {
	uint32_t processes;
	uint32_t threads;
};

static void count_task(void *context, const struct thread_record *record, bool idle G_GNUC_UNUSED)
{
	struct task_counts *counts = context;

	if (record->folded || record->state == STATE_EXITED)
		return;
	counts->threads++;
	counts->processes += record->identity.leader;
}

static void add_tasks(struct machine_line *line, const struct snapshot *snapshot)
{
	struct machine_field *field = add_field(line, "tasks");
	struct task_counts counts = { 0 };

	snapshot_for_each_thread(snapshot, count_task, &counts);
	SET(field->whole, "%u, %u threads", counts.processes, counts.threads);
}

static void add_uptime(struct machine_line *line, const struct machine_status *machine)
{
	struct machine_field *field = add_field(line, "up");
	unsigned int minutes = machine->uptime_ns / NS_PER_S / 60;

	if (minutes < 24 * 60)
		SET(field->whole, "%u:%02u", minutes / 60, minutes % 60);
	else
		SET(field->whole, "%ud %uh", minutes / (24 * 60), minutes / 60 % 24);
}

static int field_width(const struct line_writer *writer, const struct machine_field *field,
		       const char *text)
{
	return *text ? GAP + (int)strlen(field->label) + 1 + line_measure(writer, text) : 0;
}

/* From the left, each field is shown whole while there is room. */
static void fit(struct machine_line *line, const struct line_writer *writer)
{
	int spare = line_room(writer) + GAP - 1;

	for (int i = 0; i < line->count; i++)
		spare -= field_width(writer, &line->fields[i], line->fields[i].brief);
	for (struct machine_field *field = line->fields; field < line->fields + line->count;
	     field++) {
		int more = field_width(writer, field, field->whole) -
			   field_width(writer, field, field->brief);

		field->shown_whole = more <= spare;
		spare -= field->shown_whole ? more : 0;
	}
}

int header_draw_machine(const struct screen *screen, struct area area)
{
	const struct snapshot *shown = screen->time_cursor.shown;
	const struct machine_status *machine =
		shown ? process_report_machine(shown->processes) : NULL;
	struct line_writer writer = line_writer_at(&screen->theme, area.y, area.x, area.width);
	struct machine_line line = { .charset = screen->theme.charset };

	if (!area.height || !machine)
		return 0;
	add_load_and_memory(&line, machine);
	add_disk(&line, shown);
	add_network(&line, machine);
	if (area.width >= TASKS_MIN_WIDTH && shown->capabilities & CAPABILITY_SCHED)
		add_tasks(&line, shown);
	add_uptime(&line, machine);
	fit(&line, &writer);
	for (int i = 0; i < line.count; i++) {
		const struct machine_field *field = &line.fields[i];
		const char *text = field->shown_whole ? field->whole : field->brief;

		if (!*text || field_width(&writer, field, text) > line_room(&writer))
			continue;
		line_split(&writer, i ? GAP : 1);
		line_printf(&writer, STYLE_FAINT, "%s ", field->label);
		line_text(&writer, field->full ? STYLE_WARNING : STYLE_PLAIN, text);
	}
	return 1;
}
