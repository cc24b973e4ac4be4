/* SPDX-License-Identifier: MIT */
/*
 * Prints a template of the manual or of a shell's completion, with each line that is a @MARK@
 * replaced from the program's own tables of options, keys, findings and columns.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ingest/perf/pmu_events.h"
#include "cli/option_table.h"
#include "findings/rules.h"
#include "views/report/format.h"
#include "views/tui/keys.h"

#define ROFF_WIDTH 76

/* Starts each sentence on a new input line, escaped so that roff takes no word for a macro. */
static void print_prose(const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, " ", -1);
	size_t column = 0;

	for (char **word = words; *word; word++) {
		g_autoptr(GString) escaped = g_string_new(*word);

		g_string_replace(escaped, "\\", "\\e", 0);
		g_string_replace(escaped, "--", "\\-\\-", 0);
		if (column && (column + escaped->len > ROFF_WIDTH ||
			       (g_str_has_suffix(word[-1], ".") && g_ascii_isupper(**word))))
			column = printf("\n") - 1;
		column += printf("%s%s",
				 column			? " "
				 : strchr(".'", **word) ? "\\&"
							: "",
				 escaped->str);
	}
	puts(g_str_has_suffix(text, ".") ? "" : ".");
}

static void manual_options(void)
{
	for (const struct poptOption *entry = option_table; entry->longName; entry++) {
		printf(".It ");
		if (entry->shortName)
			printf("Fl %c , ", entry->shortName);
		printf("Fl \\-%s", entry->longName);
		if (entry->argDescrip)
			printf(" Ns = Ns Ar %s", entry->argDescrip);
		printf("\n");
		print_prose(entry->descrip);
	}
}

static void manual_key(const struct key_entry *entry, void *context G_GNUC_UNUSED)
{
	g_auto(GStrv) names = g_strsplit(entry->names, " ", -1);

	printf(".It Ic");
	for (char **name = names; *name; name++)
		printf(" \\&%s", *name);
	printf("\n");
	print_prose(entry->help);
}

static void manual_keys(void)
{
	keys_for_each(manual_key, NULL);
}

/* The first table to have this array of columns. */
static const struct table *first_with(const struct column *set)
{
	for (const struct table *const *table = table_list(); *table; table++)
		for (const struct column *const *other = (*table)->columns; *other; other++)
			if (*other == set)
				return *table;
	return NULL;
}

static void manual_columns(const struct table *table);

static void manual_column(const struct column *column)
{
	printf(".It Cm %s Pq \\&%s\n", column->key, column->heading);
	print_prose(column->help);
	if (column->nested) {
		puts(column->nested->single ? "An object, which has:"
					    : "A list, whose members have:");
		manual_columns(column->nested);
	}
}

/* The columns that threads, processes, commands and cgroups share are listed only once. */
static void manual_columns(const struct table *table)
{
	const size_t most_repeated = 12;
	const struct table *listed_under = NULL;
	const char *from = NULL, *to = NULL;
	bool has_own = false;

	for (const struct column *const *set = table->columns; *set; set++) {
		const struct table *first = first_with(*set);
		size_t count = 0;

		while ((*set)[count].key)
			count++;
		if (!listed_under && first && first != table && count > most_repeated) {
			listed_under = first;
			from = (*set)->key;
		}
		if (listed_under && first == listed_under) {
			to = (*set)[count - 1].key;
			continue;
		}
		if (!has_own)
			puts(".Bl -tag -width Ds -compact");
		has_own = true;
		for (size_t i = 0; i < count; i++)
			manual_column(&(*set)[i]);
	}
	if (has_own)
		puts(".El");
	if (listed_under)
		printf("%s of\n.Cm %s\nfrom\n.Cm %s\nto\n.Cm %s .\n",
		       has_own ? ".Pp\nAlso those" : "The columns", listed_under->name, from, to);
}

static void manual_tables(void)
{
	for (const struct table *const *table = table_list(); *table; table++) {
		g_autofree char *help = g_strconcat("One row for each ", (*table)->help, NULL);

		printf(".Ss %s\n", (*table)->name);
		print_prose(help);
		if ((*table)->sort)
			printf("Sorted by\n.Cm %s .\n", (*table)->sort);
		if ((*table)->detail)
			puts("Not part of\n.Cm all .");
		puts(".Pp");
		manual_columns(*table);
	}
}

static void manual_findings(void)
{
	g_autoptr(GPtrArray) rules = finding_rules();

	for (guint i = 0; i < rules->len; i++) {
		const struct finding_rule *rule = rules->pdata[i];
		g_autofree char *help = finding_rule_help(rule);

		printf(".It Cm %s\n", rule->kind);
		print_prose(help);
	}
}

static void print_counter_names(uint32_t type)
{
	g_autofree char *names = pmu_event_names(type);

	printf(" %s", g_strdelimit(names, ",", ' '));
}

/* Variables that bash and zsh read alike. */
static void shell_words(void)
{
	const struct table *const *table;
	const struct column *column;

	printf("\tlocal formats='%s %s %s %s %s %s %s %s'\n", format_text.name, format_csv.name,
	       format_json.name, format_prometheus.name, format_folded.name, format_pprof.name,
	       format_perfetto.name, format_findings.name);
	printf("\tlocal counters='");
	print_counter_names(PERF_TYPE_SOFTWARE);
	print_counter_names(PERF_TYPE_HARDWARE);
	printf("'\n\tlocal tables='all");
	for (table = table_list(); *table; table++)
		printf(" %s", (*table)->name);
	printf("'\n\tlocal all='");
	for (table = table_list(); *table; table++)
		if (!(*table)->detail)
			printf(" %s", (*table)->name);
	printf("'\n\tlocal -A keys=(\n");
	for (table = table_list(); *table; table++) {
		printf("\t\t[%s]='", (*table)->name);
		for (size_t i = 0; (column = table_column_at(*table, i)); i++)
			printf("%s%s", i ? " " : "", column->key);
		printf("'\n");
	}
	printf("\t)\n");
}

static void bash_options(void)
{
	const struct poptOption *entry;

	printf("\tlocal options='");
	for (entry = option_table; entry->longName; entry++)
		printf(" --%s%s", entry->longName, entry->argDescrip ? "=" : "");
	printf("'\n\tlocal -A takes_value=(\n");
	for (entry = option_table; entry->longName; entry++) {
		if (!entry->argDescrip)
			continue;
		printf("\t\t[--%s]=%s", entry->longName, entry->longName);
		if (entry->shortName)
			printf(" [-%c]=%s", entry->shortName, entry->longName);
		printf("\n");
	}
	printf("\t)\n");
}

/* Escapes `length` bytes for single quotes in a specification of zsh's _arguments. */
static void print_for_zsh(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '\'')
			printf("'\\''");
		else
			printf("%s%c", strchr("[]:\\", text[i]) ? "\\" : "", text[i]);
	}
}

/* An option's value is completed in a state that has the option's name. */
static void zsh_options(void)
{
	for (const struct poptOption *entry = option_table; entry->longName; entry++) {
		const char *value = entry->argDescrip;

		printf("\t\t%s", value ? "'*'" : "");
		if (entry->shortName)
			printf("{-%c%s,", entry->shortName, value ? "+" : "");
		printf("--%s%s%s'[", entry->longName, value ? "=" : "",
		       entry->shortName ? "}" : "");
		print_for_zsh(entry->descrip, strcspn(entry->descrip, ".;"));
		printf("]");
		if (value) {
			printf(":");
			print_for_zsh(value, strlen(value));
			printf(":->%s", entry->longName);
		}
		printf("'\n");
	}
}

static bool fill_in(const char *line)
{
	static const struct {
		const char *mark;
		void (*print)(void);
	} parts[] = {
		{ "@OPTIONS@", manual_options },   { "@KEYS@", manual_keys },
		{ "@FINDINGS@", manual_findings }, { "@TABLES@", manual_tables },
		{ "@WORDS@", shell_words },	   { "@BASH_OPTIONS@", bash_options },
		{ "@ZSH_OPTIONS@", zsh_options },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		if (!strcmp(line, parts[i].mark)) {
			parts[i].print();
			return true;
		}
	}
	return false;
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *template = NULL;

	if (argc != 2 || !g_file_get_contents(argv[1], &template, NULL, &error)) {
		fprintf(stderr, "generate: %s\n", error ? error->message : "give one template");
		return EXIT_FAILURE;
	}

	g_auto(GStrv) lines = g_strsplit(g_strchomp(template), "\n", -1);

	for (char **line = lines; *line; line++) {
		if (**line != '@') {
			puts(*line);
		} else if (!fill_in(*line)) {
			fprintf(stderr, "generate: %s has the unknown mark %s\n", argv[1], *line);
			return EXIT_FAILURE;
		}
	}
	return fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
