/* SPDX-License-Identifier: MIT */
#include "base/time_spec.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"

#define DATE_LENGTH (sizeof("2026-12-31") - 1)

struct time_text time_extent_text(const struct time_extent *extent, uint64_t ns)
{
	time_t seconds = (time_t)(((__int128)ns + extent->wall_offset_ns) / NS_PER_S);
	struct time_text text;
	struct tm local;

	if (!extent->wall_offset_ns || !localtime_r(&seconds, &local) ||
	    !strftime(text.text, sizeof(text.text), "%Y-%m-%d %H:%M:%S", &local))
		g_snprintf(text.text, sizeof(text.text), "+%s",
			   units_time(ns - MIN(ns, extent->start_ns)).text);
	return text;
}

static bool parse_number(const char *text, int least, int most, int *number)
{
	guint64 parsed = 0;
	bool valid = text && g_ascii_string_to_unsigned(text, 10, least, most, &parsed, NULL);

	*number = (int)parsed;
	return valid;
}

static bool parse_time_of_day(const char *text, struct time_spec *spec)
{
	g_auto(GStrv) parts = g_strsplit(text, ":", 3);

	return parse_number(parts[0], 0, 23, &spec->hour) &&
	       parse_number(parts[1], 0, 59, &spec->minute) &&
	       (!parts[2] || (units_parse_time(parts[2], &spec->ns) && spec->ns < 61 * NS_PER_S));
}

static bool parse_date(const char *text, struct time_spec *spec)
{
	g_autofree char *date = g_strndup(text, DATE_LENGTH);
	g_auto(GStrv) parts = g_strsplit(date, "-", 3);
	const char *rest = text + strlen(date);

	return parse_number(parts[0], 1970, 2200, &spec->year) &&
	       parse_number(parts[1], 1, 12, &spec->month) &&
	       parse_number(parts[2], 1, 31, &spec->day) &&
	       g_date_valid_dmy(spec->day, spec->month, spec->year) &&
	       (!*rest || (strchr(" T", *rest) && parse_time_of_day(rest + 1, spec)));
}

bool time_spec_parse(const char *text, struct time_spec *spec)
{
	char *rest;
	double percent = g_ascii_strtod(text, &rest);

	*spec = (struct time_spec){ 0 };
	if (rest != text && *rest == '-') {
		spec->kind = TIME_ON_DATE;
		return parse_date(text, spec);
	}
	if (strchr(text, ':')) {
		spec->kind = TIME_OF_DAY;
		return parse_time_of_day(text, spec);
	}
	if (rest != text && !strcmp(rest, "%")) {
		spec->kind = TIME_SHARE;
		spec->share = percent / 100;
		return percent >= 0 && percent <= 100;
	}
	spec->kind = *text == '-' ? TIME_BEFORE_END : TIME_AFTER_START;
	return units_parse_time(text + (*text == '-'), &spec->ns);
}

/* The spec's time of day on a day, by the capture's clock. mktime() knows when summer time is. */
static __int128 on_day(const struct time_spec *spec, struct tm day,
		       const struct time_extent *extent)
{
	day.tm_hour = spec->hour;
	day.tm_min = spec->minute;
	day.tm_sec = 0;
	day.tm_isdst = -1;
	return (__int128)mktime(&day) * NS_PER_S + spec->ns - extent->wall_offset_ns;
}

/* The last such time of day up to `ns`; or with a `days_on` of 1, the first after it. */
static __int128 time_of_day_near(const struct time_spec *spec, const struct time_extent *extent,
				 uint64_t ns, int days_on)
{
	time_t seconds = (time_t)(((__int128)ns + extent->wall_offset_ns) / NS_PER_S);
	struct tm day = { 0 };

	localtime_r(&seconds, &day);
	day.tm_mday += days_on - (on_day(spec, day, extent) > ns);
	return on_day(spec, day, extent);
}

static __int128 resolve_time_of_day(const struct time_spec *spec, const struct time_extent *extent)
{
	__int128 before = time_of_day_near(spec, extent, extent->end_ns, 0);
	__int128 after = time_of_day_near(spec, extent, extent->end_ns, 1);

	return extent->start_ns - before > after - extent->end_ns ? after : before;
}

bool time_spec_resolve(const struct time_spec *spec, const struct time_extent *extent, uint64_t *ns)
{
	const struct tm date = { .tm_year = spec->year - 1900,
				 .tm_mon = spec->month - 1,
				 .tm_mday = spec->day };
	uint64_t length_ns = extent->end_ns - MIN(extent->start_ns, extent->end_ns);
	__int128 time_ns;

	if (spec->kind == TIME_AFTER_START)
		time_ns = (__int128)extent->start_ns + spec->ns;
	else if (spec->kind == TIME_BEFORE_END)
		time_ns = (__int128)extent->end_ns - spec->ns;
	else if (spec->kind == TIME_SHARE)
		time_ns = extent->start_ns + (__int128)((double)length_ns * spec->share);
	else if (!extent->wall_offset_ns)
		return false;
	else if (spec->kind == TIME_ON_DATE)
		time_ns = on_day(spec, date, extent);
	else
		time_ns = resolve_time_of_day(spec, extent);
	*ns = (uint64_t)CLAMP(time_ns, 0, INT64_MAX);
	return true;
}

bool time_spec_choose_part(const struct time_spec *from, const struct time_spec *to,
			   struct time_extent *extent, GError **error)
{
	struct time_extent part = { 0, UINT64_MAX, extent->wall_offset_ns };
	bool known = !from->kind || time_spec_resolve(from, extent, &part.start_ns);

	if (!known || (to->kind && !time_spec_resolve(to, extent, &part.end_ns)))
		return error_set(
			error, ERROR_USAGE,
			"this trace does not know the time of day; give --from and --to as 90s, -2m or 50%%");
	if (from->kind && to->kind == TIME_OF_DAY)
		part.end_ns = (uint64_t)time_of_day_near(to, extent, part.start_ns, 1);
	*extent = part;
	return !from->kind || part.start_ns < part.end_ns ||
	       error_set(error, ERROR_USAGE, "--to must be later than --from");
}
