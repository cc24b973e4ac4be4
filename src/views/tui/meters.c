/* SPDX-License-Identifier: MIT */
/* The header's CPUs: a bar for each, or a heat map where there are too many. */
#include "views/tui/frame.h"

#include <math.h>

#define BAR_MIN 19
#define BAR_PREFERRED 30
#define BAR_MAX 62
#define MAP_MARGIN 16

static uint64_t busy_ns(const struct cpu_record *cpu)
{
	return cpu->user_ns + cpu->system_ns + cpu->irq_ns + cpu->softirq_ns;
}

/* Of the time that is accounted for; NAN if none is. */
static double busy_fraction(const struct cpu_record *cpu)
{
	uint64_t known_ns = busy_ns(cpu) + cpu->idle_ns;

	return known_ns ? (double)busy_ns(cpu) / known_ns : NAN;
}

static int digits(unsigned int number)
{
	return number < 10 ? 1 : 1 + digits(number / 10);
}

static void draw_bar(struct line_writer *writer, const struct cpu_record *cpu, int number_width)
{
	const char *meter = writer->theme->glyphs->meter;
	const struct bar_slice slices[] = {
		{ cpu->user_ns, STYLE_USER, meter },
		{ cpu->system_ns, STYLE_SYSTEM, meter },
		{ cpu->irq_ns + cpu->softirq_ns, STYLE_INTERRUPT, meter },
		{ cpu->unknown_ns, STYLE_UNKNOWN, "?" },
		{ cpu->idle_ns, STYLE_PLAIN, " " },
	};
	double busy = busy_fraction(cpu);

	line_printf(writer, STYLE_FAINT, " %s%-*u [", line_room(writer) > BAR_MIN + 5 ? "CPU" : "",
		    number_width, cpu->cpu);
	line_slices(writer, slices, G_N_ELEMENTS(slices), line_room(writer) - 6);
	if (!cpu->online || isnan(busy))
		line_text(writer, STYLE_FAINT, cpu->online ? "   -" : " off");
	else
		line_printf(writer, STYLE_PLAIN, "%3.0f%%", busy * 100);
	line_text(writer, STYLE_FAINT, "]");
}

static int divide_up(int a, int b)
{
	return (a + b - 1) / b;
}

static int draw_bars(const struct screen *screen, struct area area)
{
	const struct snapshot *shown = screen->time_cursor.shown;
	int count = shown->cpu_count;
	int lines = MIN(divide_up(count, MAX(area.width / BAR_PREFERRED, 1)), area.height);
	int across = divide_up(count, lines);
	int width = MIN(area.width / across, BAR_MAX);

	for (int i = 0; i < count; i++) {
		struct line_writer writer = line_writer_at(&screen->theme, area.y + i / across,
							   area.x + i % across * width, width);

		draw_bar(&writer, &shown->cpus[i], digits(shown->cpus[count - 1].cpu));
	}
	return divide_up(count, across);
}

/* A cell shows the busiest of its CPUs, since one saturated CPU is what matters. */
static void draw_cell(struct line_writer *writer, const struct cpu_record *cpus, int count)
{
	double busy = NAN;

	for (int i = 0; i < count; i++)
		busy = fmax(busy, busy_fraction(&cpus[i]));
	if (isnan(busy))
		line_text(writer, STYLE_UNKNOWN, "?");
	else if (busy >= 0.5)
		line_level(writer, busy >= 0.9 ? STYLE_BLOCKED : STYLE_WAIT, busy);
	else
		line_level(writer, busy >= 0.05 ? STYLE_USER : STYLE_FAINT, busy);
}

static int draw_map(const struct screen *screen, struct area area)
{
	const struct snapshot *shown = screen->time_cursor.shown;
	int count = shown->cpu_count, room = MAX(area.width - MAP_MARGIN, 1);
	int in_cell = divide_up(count, room * area.height);
	int lines = divide_up(divide_up(count, in_cell), room);
	int in_line = divide_up(divide_up(count, in_cell), lines) * in_cell;
	int number_width = digits(shown->cpus[count - 1].cpu);

	for (int first = 0; first < count; first += in_line) {
		struct line_writer writer = line_writer_at(&screen->theme, area.y + first / in_line,
							   area.x, area.width);
		int end = MIN(first + in_line, count);
		struct cpu_record sum = { 0 };

		line_printf(&writer, STYLE_FAINT, " CPU%-*u ", number_width,
			    shown->cpus[first].cpu);
		for (int i = first; i < end; i += in_cell)
			draw_cell(&writer, &shown->cpus[i], MIN(in_cell, end - i));
		for (int i = first; i < end; i++) {
			sum.user_ns += busy_ns(&shown->cpus[i]);
			sum.idle_ns += shown->cpus[i].idle_ns;
		}
		if (!isnan(busy_fraction(&sum)))
			line_printf(&writer, STYLE_PLAIN, " %3.0f%%", busy_fraction(&sum) * 100);
	}
	return divide_up(count, in_line);
}

int header_draw_cpus(const struct screen *screen, struct area area)
{
	const struct snapshot *shown = screen->time_cursor.shown;

	if (!area.height || !shown || !shown->cpu_count ||
	    !(shown->capabilities & CAPABILITY_SCHED))
		return 0;
	if ((int)shown->cpu_count <= area.width / BAR_MIN * area.height)
		return draw_bars(screen, area);
	return draw_map(screen, area);
}
