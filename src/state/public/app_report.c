/* SPDX-License-Identifier: MIT */
#include "state/public/app_report.h"

#include "base/label.h"

static void place_clear(struct code_place *place)
{
	label_unref(place->binary);
	label_unref(place->build_id);
}

void app_report_free(struct app_report *report)
{
	if (!report)
		return;
	for (uint32_t i = 0; i < report->counter_count; i++) {
		label_unref(report->counters[i].provider);
		label_unref(report->counters[i].name);
	}
	for (uint32_t i = 0; i < report->event_count; i++) {
		struct event_record *record = &report->events[i];

		label_unref(record->name);
		for (uint32_t j = 0; j < record->stats_count; j++)
			label_unref(record->stats[j].name);
		g_free(record->stats);
		g_free(record->last);
		place_clear(&record->place);
	}
	for (uint32_t i = 0; i < report->span_count; i++) {
		label_unref(report->spans[i].name);
		place_clear(&report->spans[i].function);
		hist_clear(&report->spans[i].time);
		for (uint32_t j = 0; j < report->spans[i].slowest_count; j++)
			label_unref(report->spans[i].slowest[j].text);
	}
	g_free(report->counters);
	g_free(report->events);
	g_free(report->spans);
	g_free(report);
}
