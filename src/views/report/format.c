/* SPDX-License-Identifier: MIT */
#include "views/report/format.h"

#include <string.h>

#include "symbols/symbols.h"
#include "views/profile/stack_tables.h"
#include "views/views.h"

const struct report_format format_perfetto = { .name = "perfetto", .events = true, .binary = true };

static const struct report_format *const formats[] = { &format_text,	 &format_csv,
						       &format_json,	 &format_prometheus,
						       &format_folded,	 &format_pprof,
						       &format_findings, &format_perfetto };

static void list_add(GString *list, const char *word)
{
	g_string_append_printf(list, "%s%s", list->len ? ", " : "", word);
}

static bool refuse(GError **error, const char *what, const char *value, const GString *valid)
{
	g_autofree char *clean = text_clean(value, CHARSET_UTF8);

	return error_set(error, ERROR_USAGE, "%s '%s'; the valid ones are %s", what, clean,
			 valid->str);
}

static bool choose_format(struct printer *printer, const char *name, GError **error)
{
	g_autoptr(GString) valid = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		printer->format = formats[i];
		if (!name || !g_ascii_strcasecmp(name, formats[i]->name))
			return true;
		list_add(valid, formats[i]->name);
	}
	return refuse(error, "unknown format", name, valid);
}

static bool is_supported(const struct printer *printer, const struct table *table)
{
	if (printer->format->stacks_only)
		return table == &table_stacks;
	return !printer->format->supports || printer->format->supports(table);
}

static void add_table(struct printer *printer, const struct table *table)
{
	const struct table **place = printer->tables;

	while (*place && *place != table)
		place++;
	*place = table;
}

static bool choose_table(struct printer *printer, const char *name, GError **error)
{
	g_autoptr(GString) valid = g_string_new(NULL);
	bool has_all = !printer->format->stacks_only;
	bool all = has_all && !strcmp(name, "all"), found = all;

	for (const struct table *const *table = table_list(); *table; table++) {
		if (!is_supported(printer, *table))
			continue;
		list_add(valid, (*table)->name);
		if (all ? !(*table)->detail : !strcmp(name, (*table)->name)) {
			add_table(printer, *table);
			found = true;
		}
	}
	if (found)
		return true;
	if (has_all)
		list_add(valid, "all");

	g_autofree char *unfit = g_strdup_printf("--format=%s has no table", printer->format->name);

	return refuse(error, table_find(name) ? unfit : "unknown table", name, valid);
}

static bool check_comparison(const struct printer *printer, const struct view_config *config,
			     GError **error)
{
	bool any = config->on_screen;

	for (const struct table *const *table = printer->tables; *table; table++) {
		if ((*table)->compares && !config->compares)
			return error_set(error, ERROR_USAGE, "--table=%s needs --compare=TRACE",
					 (*table)->name);
		any |= (*table)->compares;
	}
	return any || !config->compares ||
	       error_set(
		       error, ERROR_USAGE,
		       "--compare needs text, csv or json, with a table of changes such as command_changes");
}

/* With --compare these are the default, and are part of "all". */
static void add_change_tables(struct printer *printer, const struct view_config *config)
{
	const struct report_format *format = printer->format;

	if (format == &format_csv && !config->tables)
		printer->tables[0] = &table_command_changes;
	if (format != &format_text && format != &format_json)
		return;
	if (!config->tables)
		printer->tables[0] = NULL;
	else if (!g_strv_contains((const char *const *)config->tables, "all"))
		return;
	for (const struct table *const *table = table_list(); *table; table++)
		if ((*table)->compares)
			add_table(printer, *table);
}

static const char *default_table(const struct report_format *format)
{
	if (format->stacks_only)
		return table_stacks.name;
	return format->supports ? "all" : "processes";
}

static bool choose_tables(struct printer *printer, char **words, GError **error)
{
	if (!words || !*words)
		return choose_table(printer, default_table(printer->format), error);

	g_autofree char *joined = g_strjoinv(",", words);
	g_auto(GStrv) names = g_strsplit(joined, ",", -1);

	if (!*names)
		return choose_table(printer, "", error);
	for (char **name = names; *name; name++)
		if (!choose_table(printer, g_strstrip(*name), error))
			return false;
	if (printer->format->one_table && printer->tables[1])
		return error_set(
			error, ERROR_USAGE,
			"--format=%s takes one table, not '%s'; use --format=json for several",
			printer->format->name, joined);
	return true;
}

static bool check_sort(const struct table *const *tables, const char *key, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GString) valid = g_string_new(NULL);
	bool perf = g_str_has_prefix(key, PERF_KEY_PREFIX) && key[strlen(PERF_KEY_PREFIX)];
	const struct column *column;

	for (; *tables; tables++) {
		if (table_column(*tables, perf ? "perf" : key))
			return true;
		for (size_t i = 0; (column = table_column_at(*tables, i)); i++)
			if (g_hash_table_add(seen, (char *)column->key))
				list_add(valid, column->key);
	}
	return refuse(error, "unknown sort key", key, valid);
}

bool printer_has_table(const struct printer *printer, const struct table *table)
{
	const struct table *const *place = printer->tables;

	while (*place && *place != table)
		place++;
	return *place != NULL;
}

static bool choose_stack_kinds(struct printer *printer, const struct view_config *config,
			       GError **error)
{
	g_autoptr(GString) valid = g_string_new("cpu, sleep, all");

	if (printer->format->stacks_only && config->stacks_off)
		return error_set(error, ERROR_USAGE, "--format=%s needs stacks; drop --stacks=off",
				 printer->format->name);
	if (!config->stack_kind) {
		printer->stack_kinds =
			printer->format->stacks_only ? PROFILE_KINDS_CPU : PROFILE_KINDS_ALL;
		return true;
	}
	printer->stack_kinds = profile_kinds_named(config->stack_kind);
	if (!printer->stack_kinds)
		return refuse(error, "unknown --stack-kind", config->stack_kind, valid);
	if (!config->on_screen && !printer_has_table(printer, &table_stacks))
		return error_set(
			error, ERROR_USAGE,
			"--stack-kind needs --table=stacks, --format=folded or --format=pprof");
	return true;
}

static bool check_events_format(const struct printer *printer, const struct view_config *config,
				GError **error)
{
	if (printer->format->events && (config->tables || config->sort || config->limit >= 0 ||
					config->stack_kind || config->summary))
		return error_set(error, ERROR_USAGE,
				 "--format=%s gives events and no report, so it takes no --table, "
				 "--sort, --limit, --stack-kind or --summary",
				 printer->format->name);
	return true;
}

bool printer_init(struct printer *printer, const struct view_config *config, GError **error)
{
	*printer = (struct printer){ .sort = config->sort, .charset = text_locale_charset() };
	printer->debuginfod = config->debuginfod;
	printer->baseline = config->baseline;
	if (!choose_format(printer, config->format, error) ||
	    !check_events_format(printer, config, error) ||
	    !choose_tables(printer, config->tables, error) ||
	    !choose_stack_kinds(printer, config, error))
		return false;
	if (config->compares)
		add_change_tables(printer, config);
	if (!check_comparison(printer, config, error))
		return false;
	if (config->summary && config->command && printer->format == &format_text &&
	    !(config->tables && *config->tables))
		add_table(printer, &table_longest);
	printer->limit = config->limit < 0 ? printer->format->limit : (uint64_t)config->limit;
	if (!printer->limit)
		printer->limit = UINT64_MAX;
	/* The screen can show any table. */
	return !config->sort ||
	       check_sort(config->on_screen ? table_list() : printer->tables, config->sort, error);
}

void printer_print(struct printer *printer, struct snapshot *snapshot, GString *out)
{
	if (!printer->symbols) {
		printer->symbols = symbols_new(SYMBOLS_BLOCKING);
		symbols_allow_downloads(printer->symbols, printer->debuginfod);
	}
	printer->format->print(printer, snapshot, out);
	printer->printed++;
}

void printer_clear(struct printer *printer)
{
	if (printer->state)
		printer->format->free_state(printer->state);
	g_clear_pointer(&printer->symbols, symbols_free);
	printer->state = NULL;
}

struct rows *printer_rows(const struct printer *printer, const struct table *table,
			  struct snapshot *snapshot, uint32_t *left_out)
{
	struct rows *rows = rows_build_compared(table, snapshot, scope_of(SCOPE_SELECTED, 0),
						printer->baseline);
	const struct column *column = printer->sort ? rows_column(rows, printer->sort) : NULL;

	if (table == &table_stacks)
		stack_rows_keep(rows, printer->stack_kinds);

	uint32_t kept = MIN(rows->count, printer->limit);

	rows->symbols = printer->symbols;
	if (!column && table->sort)
		column = rows_column(rows, table->sort);
	rows_sort(rows, column, false);
	*left_out = rows->count - kept;
	rows->count = kept;
	return rows;
}

const char *capability_name(uint32_t capability)
{
	static const char *const names[] = { "sched", "wakeups",    "syscalls", "irqs",
					     "block", "throttle",   "reclaim",	"cgroups",
					     "steal", "migrations", "stacks",	"overhead" };
	size_t bit = g_bit_storage(capability) - 1;

	return bit < G_N_ELEMENTS(names) ? names[bit] : "other";
}
