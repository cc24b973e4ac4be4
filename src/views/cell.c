/* SPDX-License-Identifier: MIT */
#include "views/cell.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "views/table.h"

/* How many of a nested table's rows a cell names. */
#define SUMMARY_ROWS 3
#define DAY_NS (86400 * NS_PER_S)

static struct cell_text with_suffix(double number, int decimals, const char *suffix)
{
	static const char *const formats[] = { "%.0f", "%.1f", "%.2f" };
	struct cell_text cell;

	g_ascii_formatd(cell.text, sizeof(cell.text), formats[decimals], number);
	g_strlcat(cell.text, suffix, sizeof(cell.text));
	return cell;
}

static struct cell_text duration(double ns, enum charset charset)
{
	if (ns < 999.5)
		return with_suffix(ns, 0, ns > 0 ? "ns" : "");
	if (ns < 999.5e3)
		return with_suffix(ns / 1e3, ns < 9.95e3, charset == CHARSET_UTF8 ? "µs" : "us");
	if (ns < 999.5e6)
		return with_suffix(ns / 1e6, ns < 99.95e6, "ms");
	if (ns < 999.5e9)
		return with_suffix(ns / 1e9, (ns < 9.995e9) + (ns < 99.95e9), "s");
	if (ns < 600 * 60e9)
		return with_suffix(ns / 60e9, 0, "min");
	if (ns < 999.5 * 3600e9)
		return with_suffix(ns / 3600e9, ns < 99.95 * 3600e9, "h");
	return with_suffix(ns / 86400e9, 0, "d");
}

static struct cell_text scaled(double number, bool bytes)
{
	static const char *const suffixes[2][7] = { { "", "k", "M", "G", "T", "P", "E" },
						    { "B", "K", "M", "G", "T", "P", "E" } };
	size_t power = 0;

	for (; fabs(number) >= 999.5 && power < 6; power++)
		number /= bytes ? 1024 : 1000;
	if (fabs(number) >= 999.5) {
		struct cell_text cell;

		g_ascii_formatd(cell.text, sizeof(cell.text), "%.0e", number * 1e18);
		return cell;
	}
	if (power)
		return with_suffix(number, fabs(number) < 99.95, suffixes[bytes][power]);
	if (bytes && number > 0 && number < 1)
		return (struct cell_text){ "<1B" };
	if (bytes)
		return with_suffix(number, 0, number > 0 ? "B" : "");
	return with_suffix(number, fabs(number) < 9.95 && number != rint(number), "");
}

struct cell_text cell_number(enum column_unit unit, double number, enum charset charset)
{
	if (!isfinite(number))
		return (struct cell_text){ "-" };
	switch (unit) {
	case UNIT_NS:
		return duration(number, charset);
	case UNIT_PERCENT:
		return number < 99999.5 ? with_suffix(number, number < 999.95, "")
					: scaled(number, false);
	default:
		return scaled(number, unit == UNIT_BYTES || unit == UNIT_BYTE_RATE);
	}
}

struct cell_text cell_moment(const struct snapshot *snapshot, uint64_t ns)
{
	uint64_t wall_ns = ns + (uint64_t)snapshot->wall_offset_ns;
	unsigned int ms = wall_ns % NS_PER_S / NS_PER_MS;
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct cell_text cell;
	struct tm local;
	bool has_date = snapshot->wall_offset_ns && localtime_r(&seconds, &local);

	if (has_date && ns + DAY_NS <= snapshot->end_ns)
		g_snprintf(cell.text, sizeof(cell.text), "%.3s %2d %02d:%02d",
			   &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (size_t)local.tm_mon],
			   local.tm_mday, local.tm_hour, local.tm_min);
	else if (has_date)
		g_snprintf(cell.text, sizeof(cell.text), "%02d:%02d:%02d.%03u", local.tm_hour,
			   local.tm_min, local.tm_sec, ms);
	else
		g_snprintf(cell.text, sizeof(cell.text), "%" PRIu64 ".%03us", wall_ns / NS_PER_S,
			   ms);
	return cell;
}

static void append_summary(GString *out, struct rows *rows, enum charset charset)
{
	g_auto(GStrv) keys = g_strsplit(rows->table->summary, " ", -1);

	for (uint32_t i = 0; i < MIN(rows->count, SUMMARY_ROWS); i++) {
		for (char **key = keys; *key; key++) {
			const struct column *column = rows_column(rows, *key);

			if (key != keys &&
			    rows_value(rows, &rows->row[i], column).type == VALUE_UNKNOWN)
				continue;
			g_string_append(out, key != keys ? " " : i ? ", " : "");
			cell_append(out, rows, &rows->row[i], column, charset);
		}
	}
	if (rows->count > SUMMARY_ROWS)
		g_string_append_printf(out, ", %u more", rows->count - SUMMARY_ROWS);
}

static void append_number(GString *out, const struct rows *rows, struct value value,
			  enum column_unit unit, enum charset charset)
{
	if (value.certainty != CERTAIN && value_number(value) > 0)
		g_string_append(out, charset == CHARSET_UTF8 ? "≥" : ">");
	if (unit == UNIT_FLAG)
		g_string_append(out, value.as_unsigned ? "yes" : "no");
	else if (unit == UNIT_MOMENT)
		g_string_append(out, cell_moment(rows->snapshot, value.as_unsigned).text);
	else if (unit != UNIT_ID && unit != UNIT_NUMBER)
		g_string_append(out, cell_number(unit, value_number(value), charset).text);
	else if (value.type == VALUE_REAL)
		fields_append_real(out, value.as_real);
	else if (value.type == VALUE_SIGNED)
		g_string_append_printf(out, "%" PRId64, value.as_signed);
	else
		g_string_append_printf(out, "%" PRIu64, value.as_unsigned);
}

/* Leaves the value without its sign. A change that is too small to show has none. */
static void append_sign(GString *out, struct value *value, enum column_unit unit)
{
	double number = value_number(*value);

	*value = (struct value){ .type = VALUE_REAL, .as_real = fabs(number) };
	if (strpbrk(cell_number(unit, fabs(number), CHARSET_ASCII).text, "123456789"))
		g_string_append_c(out, number < 0 ? '-' : '+');
}

void cell_append(GString *out, struct rows *rows, const struct row *row,
		 const struct column *column, enum charset charset)
{
	struct value value = rows_value(rows, row, column);

	switch (value.type) {
	case VALUE_UNKNOWN:
		g_string_append_c(out, '-');
		break;
	case VALUE_TEXT:
		text_append(out, value.as_text, -1, charset);
		g_string_append(out, value.certainty == FOLDED ? " (folded)" : "");
		break;
	case VALUE_FIELDS:
		fields_append_text(out, value.as_fields, value.field_count, charset);
		break;
	case VALUE_ROWS:
		append_summary(out, value.as_rows, charset);
		break;
	default:
		if (column->flags & COLUMN_SIGNED)
			append_sign(out, &value, column->unit);
		append_number(out, rows, value, column->unit, charset);
	}
}

/* "reply redis-server 9210" becomes "reply redis-se… 9210". */
static void shorten_before_id(GString *clean, int width, enum charset charset)
{
	const char *space = strrchr(clean->str, ' ');

	if (!space || space[1 + strspn(space + 1, "0123456789")] || (int)strlen(space) + 2 > width)
		return;

	g_autofree char *id = g_strdup(space);
	g_autofree char *words = g_strndup(clean->str, space - clean->str);

	g_string_truncate(clean, 0);
	text_append_fitted(clean, words, width - (int)strlen(id), FIT_LEFT, charset);
	g_string_append(clean, id);
}

void cell_append_fitted(GString *out, struct rows *rows, const struct row *row,
			const struct column *column, int width, enum charset charset)
{
	g_autoptr(GString) text = g_string_new(NULL);

	cell_append(text, rows, row, column, charset);
	/* A number that is too wide is rounded, since cutting digits off would falsify it. */
	if (column->unit == UNIT_NUMBER && text_width(text->str) > width) {
		double number = value_number(rows_value(rows, row, column));

		g_string_assign(text, cell_number(UNIT_COUNT, number, charset).text);
	}
	if (column->flags & COLUMN_ENDS_IN_ID && text_width(text->str) > width)
		shorten_before_id(text, width, charset);
	text_append_fitted(out, text->str, width, column_fit(column), charset);
}

char *cell_left_out(const struct snapshot *snapshot)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (enum left_out_kind kind = 0; kind < LEFT_OUT_KIND_COUNT; kind++)
		if (kind != LEFT_OUT_STALLS && kind != LEFT_OUT_STACKS && snapshot->left_out[kind])
			g_string_append_printf(list, "%s%s %" PRIu64, list->len ? ", " : "",
					       left_out_name(kind), snapshot->left_out[kind]);
	return list->len ? g_strdup_printf("Left out for lack of room: %s.", list->str) : NULL;
}
