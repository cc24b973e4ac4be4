/* SPDX-License-Identifier: MIT */
#include "base/usdt_spec.h"

#include <string.h>

#include "base/patterns.h"

static const char *const format_words[] = {
	[USDT_AS_INT] = "int",	  [USDT_AS_LONG] = "long",  [USDT_AS_HEX] = "hex",
	[USDT_AS_STRING] = "str", [USDT_AS_LENGTH] = "len",
};

static bool is_identifier(const char *text)
{
	return strlen(text) < USDT_NAME_SIZE &&
	       g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_]*$", text,
				    G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

/* "query:str", or only "str". */
static bool parse_argument(char *text, struct usdt_arguments *arguments, GError **error)
{
	unsigned int index = arguments->count++;
	char *colon = strchr(text, ':');
	const char *word = g_strstrip(colon ? colon + 1 : text);
	unsigned char format = 0;

	while (format < G_N_ELEMENTS(format_words) && strcmp(word, format_words[format]) != 0)
		format++;
	if (format == G_N_ELEMENTS(format_words))
		return error_set(error, ERROR_USAGE, "'%s' is not one of int, long, hex, str, len",
				 word);
	if (format == USDT_AS_LENGTH && (!index || arguments->formats[index - 1] != USDT_AS_STRING))
		return error_set(error, ERROR_USAGE, "len must follow a str");
	arguments->formats[index] = format;
	if (!colon)
		return true;
	*colon = '\0';
	if (!is_identifier(g_strstrip(text)))
		return error_set(error, ERROR_USAGE,
				 "'%s' is no name of up to %d letters, digits and underscores",
				 text, USDT_NAME_SIZE - 1);
	g_strlcpy(arguments->names[index], text, USDT_NAME_SIZE);
	return true;
}

static bool check_arguments(const struct usdt_arguments *arguments, GError **error)
{
	unsigned int strings = 0;

	for (int i = 0; i < USDT_ARGUMENT_LIMIT; i++) {
		strings += arguments->formats[i] == USDT_AS_STRING;
		for (int k = 0; k < i; k++)
			if (!strcmp(arguments->names[i], arguments->names[k]))
				return error_set(error, ERROR_USAGE, "two arguments are called %s",
						 arguments->names[i]);
	}
	return strings <= USDT_STRING_LIMIT ||
	       error_set(error, ERROR_USAGE, "at most %d arguments can be strings",
			 USDT_STRING_LIMIT);
}

/* `list` is what follows the opening parenthesis. */
static bool parse_arguments(const char *list, struct usdt_arguments *arguments, GError **error)
{
	if (!g_str_has_suffix(list, ")"))
		return error_set(error, ERROR_USAGE, "the arguments must end with ')'");

	g_autofree char *inner = g_strndup(list, strlen(list) - 1);
	g_auto(GStrv) texts = g_strsplit(g_strstrip(inner), ",", -1);

	if (g_strv_length(texts) > USDT_ARGUMENT_LIMIT)
		return error_set(error, ERROR_USAGE, "a probe has at most %d arguments",
				 USDT_ARGUMENT_LIMIT);
	for (char **text = texts; *text; text++)
		if (!parse_argument(*text, arguments, error))
			return false;
	return check_arguments(arguments, error);
}

bool usdt_spec_parse(const char *spec, struct usdt_arguments *arguments, GError **error)
{
	g_autofree char *pattern = usdt_spec_pattern(spec);
	const char *list = strchr(spec, '(');
	struct usdt_arguments parsed = { 0 };

	for (int i = 0; i < USDT_ARGUMENT_LIMIT; i++)
		g_snprintf(parsed.names[i], USDT_NAME_SIZE, "arg%d", i);
	if (!strpbrk(pattern, ":*") || strpbrk(pattern, " \t,"))
		return error_set(
			error, ERROR_USAGE,
			"'%s' is not one PROVIDER:NAME, such as python:gc__start or 'shop:*'",
			spec);
	if (list && !parse_arguments(list + 1, &parsed, error)) {
		g_prefix_error(error, "'%s': ", spec);
		return false;
	}
	if (arguments)
		*arguments = parsed;
	return true;
}

char *usdt_spec_pattern(const char *spec)
{
	return g_strchomp(g_strndup(spec, strcspn(spec, "(")));
}

bool usdt_specs_match(char *const *specs, const char *name, bool excluding)
{
	for (; specs && *specs; specs++) {
		g_autofree char *pattern = usdt_spec_pattern(*specs);

		if (patterns_match((char *[]){ pattern, NULL }, name, excluding))
			return true;
	}
	return false;
}
