/* SPDX-License-Identifier: MIT */
/*
 * The parser of TSDL, CTF 1.8's metadata language. Its trace owns it, and only ctf_trace_parse()
 * runs it, on the caller's thread.
 */
#pragma once

#include "ctf/metadata.h"

enum token_kind {
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_MARK
};

struct token {
	enum token_kind kind;
	const char *text; /* in the input; a string's is between its quotes */
	size_t length;
	uint64_t number;
};

struct tsdl {
	struct ctf_trace *trace;
	GHashTable *names[CTF_DEPTH_LIMIT + 1]; /* the named types of each open scope, or NULL */
	unsigned int depth;
	size_t parsed; /* how much of the text has been parsed */
	GArray *blocks; /* streams and events that wait to be compiled */
	const struct ctf_type *packet_header;
	bool has_trace;
	bool failed;

	/* During tsdl_parse() */
	const char *start;
	const char *at;
	const char *end;
	struct token token;
	GError **error;
};

struct tsdl *tsdl_new(struct ctf_trace *trace);
void tsdl_free(struct tsdl *tsdl);
/* `text` starts with whatever was given before. */
bool tsdl_parse(struct tsdl *tsdl, const char *text, size_t size, GError **error);

/* Tokens. All but tsdl_is() and tsdl_accept() set the error when they return false. */
void tsdl_advance(struct tsdl *tsdl);
bool tsdl_accept(struct tsdl *tsdl, const char *text);
bool tsdl_expect(struct tsdl *tsdl, const char *text);
bool tsdl_unexpected(struct tsdl *tsdl, const char *wanted);
#define tsdl_fail(tsdl, ...) error_set((tsdl)->error, ERROR_FAILED, __VA_ARGS__)
#define tsdl_decline(tsdl, ...) error_set((tsdl)->error, ERROR_UNSUPPORTED, __VA_ARGS__)

static inline bool tsdl_is(const struct tsdl *tsdl, const char *text)
{
	return tsdl->token.kind != TOKEN_STRING && tsdl->token.length == strlen(text) &&
	       !memcmp(tsdl->token.text, text, tsdl->token.length);
}

/* A number, or else a string or a dotted name, which the trace's pool owns. */
struct tsdl_value {
	const char *text;
	uint64_t number;
	bool negative;
};

bool tsdl_value(struct tsdl *tsdl, struct tsdl_value *value);
/* A dotted name, or NULL. */
const char *tsdl_path(struct tsdl *tsdl);

/* Types, and the scopes of their names. */
bool tsdl_open_scope(struct tsdl *tsdl);
void tsdl_close_scopes(struct tsdl *tsdl, unsigned int depth);
bool tsdl_type(struct tsdl *tsdl, struct ctf_type *type);
bool tsdl_at_alias(const struct tsdl *tsdl);
/* A typealias or a typedef, without its semicolon. */
bool tsdl_alias(struct tsdl *tsdl);
bool tsdl_byte_order(struct tsdl *tsdl, const struct tsdl_value *value, uint8_t *order);
