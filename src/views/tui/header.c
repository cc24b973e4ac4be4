/* SPDX-License-Identifier: MIT */
/* The header's status line, and its lines of findings and notices. */
#include "views/tui/frame.h"

#include "base/clock.h"
#include "base/units.h"
#include "findings/sentences.h"

/* For this long after it was posted, a notice is listed before the findings. */
#define NOTICE_PRIORITY_NS (10 * NS_PER_S)
#define FIELD_COUNT 8
/* About what a line of a message loses to its margins and to the break between words. */
#define LINE_SLACK 10

/* ---- The status line ---- */

struct status_field {
	const char *label;
	char text[80];
	const char *unit;
	enum style style;
	int rank; /* on a narrow screen the highest goes first */
};

struct status_line {
	struct status_field fields[FIELD_COUNT];
	int count;
};

G_GNUC_PRINTF(5, 6)
static struct status_field *add_field(struct status_line *status, int rank, enum style style,
				      const char *label, const char *format, ...)
{
	struct status_field *field = &status->fields[status->count++];
	va_list args;

	*field = (struct status_field){ .label = label, .unit = "", .style = style, .rank = rank };
	va_start(args, format);
	g_vsnprintf(field->text, sizeof(field->text), format, args);
	va_end(args);
	return field;
}

static void collect_status(const struct screen *screen, const struct line_writer *writer,
			   struct status_line *status)
{
	const struct snapshot *shown = screen->time_cursor.shown;

	add_field(status, 5, STYLE_TITLE, "", "tracetop");
	if (!shown)
		return;

	struct cell_text moment = cell_moment(shown, shown->end_ns);
	double seconds = (double)(shown->end_ns - shown->start_ns) / NS_PER_S;

	if (shown->wall_offset_ns && screen->config->interval_ns >= NS_PER_S)
		moment.text[strcspn(moment.text, ".")] = '\0';
	if (shown->host)
		add_field(status, 6, STYLE_STRONG, "", "%.32s", shown->host);
	add_field(status, 1, STYLE_PLAIN, "", "%s", moment.text);
	if (shown->source)
		add_field(status, 7, STYLE_PLAIN, "", "%s", shown->source);
	if (seconds > 0)
		add_field(status, 4, STYLE_PLAIN, "", "%s",
			  line_number(writer, UNIT_COUNT, (uint64_t)(shown->events / seconds + 0.5))
				  .text)
			->unit = " ev/s";
	add_field(status, shown->lost_events ? 0 : 3,
		  shown->lost_events ? STYLE_ALARM : STYLE_PLAIN, "lost ", "%s",
		  line_number(writer, UNIT_COUNT, shown->lost_events).text);
	if (shown->capabilities & CAPABILITY_OVERHEAD)
		add_field(status, 2,
			  shown->shed && !screen->config->syscalls_off ? STYLE_WARNING
								       : STYLE_PLAIN,
			  "overhead ", "%.1f%%", shown->overhead * 100);
	if (screen->config->syscalls_off)
		add_field(status, 0, STYLE_PLAIN, "syscalls ", "off");
	else if (shown->shed)
		add_field(status, 0, STYLE_WARNING, "", "shed%s%s%s",
			  shown->shed & CAPABILITY_SYSCALLS ? " syscalls" : "",
			  shown->shed & CAPABILITY_IRQS ? " irqs" : "",
			  shown->shed & ~(CAPABILITY_SYSCALLS | CAPABILITY_IRQS) ? " probes" : "");
}

static bool drop_field(struct status_line *status, const struct line_writer *writer)
{
	int width = -1, worst = 0;

	for (int i = 0; i < status->count; i++) {
		const struct status_field *field = &status->fields[i];

		width += strlen(field->label) + line_measure(writer, field->text) +
			 strlen(field->unit) + 2;
		worst = field->rank >= status->fields[worst].rank ? i : worst;
	}
	if (width <= line_room(writer) || !status->count)
		return false;
	status->count--;
	memmove(&status->fields[worst], &status->fields[worst + 1],
		(status->count - worst) * sizeof(status->fields[0]));
	return true;
}

/* The badge that says which time is shown; NULL for the present. The caller frees it. */
static char *describe_time(const struct screen *screen)
{
	const struct time_cursor *cursor = &screen->time_cursor;
	const struct snapshot_queue_status *status = &cursor->status;
	const struct snapshot *shown = cursor->shown;
	uint64_t count = MAX(status->known, status->end);

	if (!shown)
		return NULL;
	if (cursor->waiting)
		return g_strdup(cursor->totals ? "ADDING UP" : "SEEKING");
	if (shown->cumulative)
		return g_strdup_printf("%sCUMULATIVE %s",
				       cursor->paused && !status->ended ? "PAUSED, " : "",
				       units_time(shown->end_ns - shown->start_ns).text);
	if (cursor->log) {
		const struct time_extent extent = cursor->log->extent(cursor->log);
		struct time_text date = time_extent_text(&extent, shown->end_ns);

		date.text[extent.wall_offset_ns ? strcspn(date.text, " ") : 0] = '\0';
		return g_strstrip(
			g_strdup_printf("%s %s", cursor->paused ? "LOG" : "END OF LOG", date.text));
	}
	if (status->seekable)
		return g_strdup_printf("INTERVAL %" G_GUINT64_FORMAT "/%" G_GUINT64_FORMAT,
				       shown->sequence + 1, count);
	if (cursor->paused && shown->sequence + 1 < count)
		return g_strdup_printf("PAUSED -%s", units_time((count - 1 - shown->sequence) *
								screen->config->interval_ns)
							     .text);
	return g_strdup(status->ended ? "ENDED" : cursor->paused ? "PAUSED" : NULL);
}

int header_draw_status(const struct screen *screen, struct area area)
{
	struct line_writer writer = line_writer_at(&screen->theme, area.y, area.x, area.width);
	g_autofree char *badge = describe_time(screen);
	struct status_line status = { 0 };

	if (badge) {
		struct line_writer right = writer;

		writer = line_split(&right, area.width - line_measure(&writer, badge) - 2);
		line_printf(&right, STYLE_BADGE, " %s ", badge);
		writer.end--;
	}
	collect_status(screen, &writer, &status);
	while (drop_field(&status, &writer))
		;
	for (int i = 0; i < status.count; i++) {
		line_split(&writer, i ? 2 : 1);
		line_text(&writer, STYLE_FAINT, status.fields[i].label);
		line_text(&writer, status.fields[i].style, status.fields[i].text);
		line_text(&writer, STYLE_FAINT, status.fields[i].unit);
	}
	return 1;
}

/* ---- Findings and notices ---- */

struct header_message {
	const char *text;
	enum style style;
	const struct finding *finding; /* or NULL */
};

static void add_message(GArray *messages, enum style style, const char *text)
{
	g_array_append_val(messages, ((struct header_message){ text, style, NULL }));
}

static void add_finding(GArray *messages, const struct finding *finding)
{
	g_array_append_val(messages,
			   ((struct header_message){ finding->text, STYLE_WARNING, finding }));
}

static void add_notices(const struct screen *screen, GArray *messages, bool urgent)
{
	for (guint i = screen->notices->len; i--;) {
		const struct notice *notice = screen->notices->pdata[i];
		bool lasting = !strcmp(notice->topic, "kernel") || !strcmp(notice->topic, "relay");
		/* The status line says when probes are shed. */
		bool fresh = clock_now_ns() < notice->posted_ns + NOTICE_PRIORITY_NS &&
			     strcmp(notice->topic, "overhead") != 0;

		if (urgent == (lasting || fresh))
			add_message(messages, STYLE_NOTICE, notice->text);
	}
}

static void draw_progress(struct line_writer *writer, const char *what, double progress)
{
	const struct glyphs *glyphs = writer->theme->glyphs;
	uint64_t percent = (uint64_t)(CLAMP(progress, 0, 1) * 100);
	struct bar_slice slices[] = { { percent, STYLE_CHART, glyphs->solid },
				      { 100 - percent, STYLE_FAINT, glyphs->light } };

	line_printf(writer, STYLE_NOTICE, " Reading the %s %3u%% ", what, (unsigned int)percent);
	line_slices(writer, slices, G_N_ELEMENTS(slices), line_room(writer) - 1);
}

/* A long finding ends with its root, which is the last thing to cut off. The caller frees the text.
 */
static char *text_for_area(const struct screen *screen, const struct header_message *message,
			   struct area area)
{
	bool fits = (int)strlen(message->text) <= area.height * (area.width - LINE_SLACK);
	struct phrase headline = { "" };

	if (message->finding && !fits)
		headline = finding_headline(message->finding);
	return text_clean(*headline.text ? headline.text : message->text, screen->theme.charset);
}

/* It is cut between words, since half an id or a figure would read as another. */
static void draw_last_line(struct line_writer *writer, enum style style, const char *clean,
			   int width)
{
	struct line_writer part = line_split(writer, width);
	bool cut = text_width(clean) > width;

	part.end -= cut;
	line_words(&part, style, clean);
	part.end += cut;
	if (cut)
		line_text(&part, style, writer->theme->glyphs->more);
}

/* Returns the number of lines that it took. */
static int draw_message(const struct screen *screen, const struct header_message *message,
			struct area area, guint further)
{
	g_autofree char *clean = text_for_area(screen, message, area);
	g_autofree char *more = further ? g_strdup_printf(" +%u !", further) : NULL;
	const char *rest = clean;
	int line = 0;

	for (; *rest && line < area.height; line++) {
		struct line_writer writer =
			line_writer_at(&screen->theme, area.y + line, area.x, area.width - 1);

		line_text(&writer, message->style,
			  line				    ? "   "
			  : message->style == STYLE_WARNING ? " ! "
							    : " i ");
		if (line + 1 < area.height) {
			rest = line_words(&writer, message->style, rest);
			continue;
		}
		draw_last_line(&writer, message->style, rest,
			       line_room(&writer) - line_measure(&writer, more));
		line_text(&writer, STYLE_KEY, more);
	}
	return line;
}

int header_draw_messages(const struct screen *screen, struct area area)
{
	const struct time_cursor *cursor = &screen->time_cursor;
	const struct snapshot *shown = cursor->shown;
	g_autoptr(GArray) messages = g_array_new(false, false, sizeof(struct header_message));
	g_autofree char *ended = NULL;
	g_autofree char *left_out = shown ? cell_left_out(shown) : NULL;
	struct line_writer writer = line_writer_at(&screen->theme, area.y, area.x, area.width);
	int used = cursor->status.loading && area.height;

	if (used)
		draw_progress(&writer, cursor->log ? "log" : "trace", cursor->status.progress);
	if (cursor->status.ended && screen->config->command) {
		g_autofree char *name = g_path_get_basename(screen->config->command);

		ended = g_strdup_printf("%s has ended. Press c for the whole run, or q to quit.",
					name);
		add_message(messages, STYLE_NOTICE, ended);
	}

	/* The worst finding leads, unless it would take a fresh notice's only line. */
	uint32_t findings = shown ? shown->finding_count : 0;
	uint32_t leading = findings && area.height - used > (int)messages->len + 1;

	if (leading)
		add_finding(messages, shown->findings);
	add_notices(screen, messages, true);

	bool has_fresh_notice = messages->len > leading;

	for (uint32_t i = leading; i < findings; i++)
		add_finding(messages, &shown->findings[i]);
	if (left_out)
		add_message(messages, STYLE_NOTICE, left_out);
	add_notices(screen, messages, false);
	if (!used && !messages->len && area.height && shown &&
	    shown->capabilities & CAPABILITY_SCHED)
		line_text(&writer, STYLE_FAINT,
			  shown->finding_log ? " No findings now. Press 0 for the earlier ones."
					     : " No findings.");

	/* The first message is worth reading in full; the others get a line each. */
	for (guint i = 0; i < messages->len && used < area.height; i++) {
		struct area lines = { area.y + used, area.x, area.height - used, area.width };
		guint further = messages->len - i - 1;

		if (further)
			lines.height = MIN(lines.height, i ? 1 : 2);
		if (!i && leading && has_fresh_notice)
			lines.height = MIN(lines.height, area.height - used - 1);
		used += draw_message(screen, &g_array_index(messages, struct header_message, i),
				     lines, used + lines.height == area.height ? further : 0);
	}
	return area.height;
}
