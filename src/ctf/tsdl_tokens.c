/* SPDX-License-Identifier: MIT */
#include "ctf/tsdl.h"

#define SHOWN_LENGTH 40

static bool starts_with(const struct tsdl *tsdl, const char *text)
{
	return (size_t)(tsdl->end - tsdl->at) >= strlen(text) &&
	       !memcmp(tsdl->at, text, strlen(text));
}

static void skip_past(struct tsdl *tsdl, const char *text)
{
	const char *found = memmem(tsdl->at + 2, tsdl->end - tsdl->at - 2, text, strlen(text));

	tsdl->at = found ? found + strlen(text) : tsdl->end;
}

static void skip_blanks(struct tsdl *tsdl)
{
	while (tsdl->at < tsdl->end) {
		if (g_ascii_isspace(*tsdl->at))
			tsdl->at++;
		else if (starts_with(tsdl, "/*"))
			skip_past(tsdl, "*/");
		else if (starts_with(tsdl, "//"))
			skip_past(tsdl, "\n");
		else
			break;
	}
}

/* Converts a numeric word. One that overflows stays a TOKEN_MARK, which no rule accepts. */
static void scan_number(struct token *token)
{
	const char *at = token->text, *end = at + token->length;
	unsigned int base = *at == '0' ? 8 : 10;

	while (end > at && strchr("uUlL", end[-1]))
		end--;
	if (end - at > 2 && base == 8 && g_ascii_tolower(at[1]) == 'x') {
		base = 16;
		at += 2;
	}
	token->kind = TOKEN_MARK;
	for (; at < end; at++) {
		unsigned int digit = g_ascii_xdigit_value(*at);

		if (digit >= base || __builtin_mul_overflow(token->number, base, &token->number) ||
		    __builtin_add_overflow(token->number, digit, &token->number))
			return;
	}
	token->kind = TOKEN_NUMBER;
}

static void scan_string(struct tsdl *tsdl)
{
	const char *text = ++tsdl->at;

	while (tsdl->at < tsdl->end && *tsdl->at != '"')
		tsdl->at += *tsdl->at == '\\' && tsdl->at + 1 < tsdl->end ? 2 : 1;
	if (tsdl->at < tsdl->end)
		tsdl->token = (struct token){ TOKEN_STRING, text, tsdl->at++ - text, 0 };
}

void tsdl_advance(struct tsdl *tsdl)
{
	struct token *token = &tsdl->token;

	skip_blanks(tsdl);
	*token = (struct token){ .kind = TOKEN_END, .text = tsdl->at };
	if (tsdl->at == tsdl->end)
		return;
	if (*tsdl->at == '"') {
		scan_string(tsdl);
		return;
	}
	while (tsdl->at < tsdl->end && (g_ascii_isalnum(*tsdl->at) || *tsdl->at == '_'))
		tsdl->at++;
	token->kind = tsdl->at == token->text ? TOKEN_MARK : TOKEN_WORD;
	if (token->kind == TOKEN_MARK)
		tsdl->at += starts_with(tsdl, "...") ? 3 : starts_with(tsdl, ":=") ? 2 : 1;
	token->length = tsdl->at - token->text;
	if (g_ascii_isdigit(*token->text))
		scan_number(token);
}

bool tsdl_accept(struct tsdl *tsdl, const char *text)
{
	if (!tsdl_is(tsdl, text))
		return false;
	tsdl_advance(tsdl);
	return true;
}

bool tsdl_unexpected(struct tsdl *tsdl, const char *wanted)
{
	g_autofree char *found = g_strndup(tsdl->token.text, MIN(tsdl->token.length, SHOWN_LENGTH));
	g_autofree char *shown = g_strescape(found, NULL);

	return tsdl_fail(tsdl, "expected %s, not '%s'", wanted, shown);
}

bool tsdl_expect(struct tsdl *tsdl, const char *text)
{
	char quoted[8];

	if (tsdl_accept(tsdl, text))
		return true;
	g_snprintf(quoted, sizeof(quoted), "'%s'", text);
	return tsdl_unexpected(tsdl, quoted);
}

const char *tsdl_path(struct tsdl *tsdl)
{
	g_autoptr(GString) path = g_string_new(NULL);

	for (;;) {
		if (tsdl->token.kind != TOKEN_WORD) {
			tsdl_unexpected(tsdl, "a name");
			return NULL;
		}
		g_string_append_len(path, tsdl->token.text, (gssize)tsdl->token.length);
		tsdl_advance(tsdl);
		if (!tsdl_accept(tsdl, "."))
			return g_string_chunk_insert_const(tsdl->trace->pool.strings, path->str);
		g_string_append_c(path, '.');
	}
}

bool tsdl_value(struct tsdl *tsdl, struct tsdl_value *value)
{
	*value = (struct tsdl_value){ 0 };
	if (tsdl->token.kind == TOKEN_WORD) {
		value->text = tsdl_path(tsdl);
		return value->text;
	}
	if (tsdl_is(tsdl, "'"))
		return tsdl_decline(tsdl, "character constants are not supported");
	if (tsdl->token.kind == TOKEN_STRING) {
		g_autofree char *raw = g_strndup(tsdl->token.text, tsdl->token.length);
		g_autofree char *text = g_strcompress(raw);

		value->text = g_string_chunk_insert_const(tsdl->trace->pool.strings, text);
	} else {
		value->negative = !tsdl_accept(tsdl, "+") && tsdl_accept(tsdl, "-");
		if (tsdl->token.kind != TOKEN_NUMBER)
			return tsdl_unexpected(tsdl, "a value");
		value->number = value->negative ? -tsdl->token.number : tsdl->token.number;
	}
	tsdl_advance(tsdl);
	return true;
}
