/* SPDX-License-Identifier: MIT */
#include "symbols/parser/function_name.h"

#include <glib.h>
#include <setjmp.h>
#include <string.h>

/* Without this, libiberty declares a basename() that clashes with glibc's. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "symbols/parser_protocol.h"

#define SYMBOL_LIMIT 16384

struct demangled {
	char text[PARSER_NAME_LIMIT];
	size_t length;
	jmp_buf full;
};

/* A short symbol can expand to an exponentially long name, so the demangler is left part-way. */
static void append(const char *piece, size_t length, void *context)
{
	struct demangled *name = context;
	size_t room = sizeof(name->text) - 1 - name->length;

	memcpy(name->text + name->length, piece, MIN(length, room));
	name->length += MIN(length, room);
	if (length > room)
		longjmp(name->full, 1);
}

/* Rust's older symbols are valid C++ too, so Rust is tried first. */
static bool demangle(const char *symbol, struct demangled *name)
{
	if (setjmp(name->full))
		return true;
	name->length = 0;
	if (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, name))
		return true;
	name->length = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_ANSI, append, name);
}

/* Compilers give these to the pieces and the specialised copies of a function. */
static bool is_copy_suffix(const char *text)
{
	static const char *const suffixes[] = { ".cold",     ".part", ".isra",	    ".constprop",
						".lto_priv", ".llvm", ".localalias" };

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		if (!g_str_has_prefix(text, suffixes[i]))
			continue;

		const char *rest = text + strlen(suffixes[i]);

		/* In Rust's older symbols, "shop..part..Cart" is the path shop::part::Cart. */
		return !rest[0] || (rest[0] == '.' && rest[1] != '.');
	}
	return false;
}

static void cut_suffixes(char *symbol)
{
	for (char *next = symbol + 1; *symbol && *next; next++)
		if (*next == '@' || (*next == '.' && is_copy_suffix(next))) {
			*next = '\0';
			return;
		}
}

char *function_name_from_symbol(const char *symbol)
{
	g_autofree char *plain = g_strndup(symbol, strnlen(symbol, SYMBOL_LIMIT));
	struct demangled name;

	cut_suffixes(plain);
	if (plain[0] == '_' && demangle(plain, &name) && name.length)
		return g_strndup(name.text, name.length);
	return g_strndup(plain, strnlen(plain, PARSER_NAME_LIMIT - 1));
}
