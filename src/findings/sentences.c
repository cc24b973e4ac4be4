/* SPDX-License-Identifier: MIT */
#include "findings/sentences.h"

#include <string.h>

#include "base/units.h"
#include "state/public/callstack.h"

#define FUNCTION_TEXT_LIMIT 120

struct actor_text actor_text(const struct actor *actor)
{
	struct actor_text out;
	const char *name = actor->name[0] ? actor->name : "a thread";

	if (actor->kind == ACTOR_THREAD && actor->tid != NO_ID)
		g_snprintf(out.text, sizeof(out.text), "%s (%d)", name, actor->tid);
	else if (actor->kind == ACTOR_IRQ && !g_str_has_prefix(name, "irq "))
		g_snprintf(out.text, sizeof(out.text), "irq %u %s", actor->id, name);
	else if (actor->kind == ACTOR_SOFTIRQ)
		g_snprintf(out.text, sizeof(out.text), "the %s softirq", name);
	else if (actor->kind == ACTOR_VECTOR)
		g_snprintf(out.text, sizeof(out.text), "the %s interrupt", name);
	else if (actor->kind == ACTOR_QUOTA)
		g_snprintf(out.text, sizeof(out.text), "the %s", name);
	else if (actor->kind == ACTOR_IDLE)
		g_strlcpy(out.text, "the CPU waking from idle", sizeof(out.text));
	else
		g_strlcpy(out.text, actor->kind == ACTOR_NONE ? "something unseen" : name,
			  sizeof(out.text));
	return out;
}

static G_GNUC_PRINTF(2, 3) void append(struct phrase *phrase, const char *format, ...)
{
	size_t length = strlen(phrase->text);
	va_list args;

	va_start(args, format);
	g_vsnprintf(phrase->text + length, sizeof(phrase->text) - length, format, args);
	va_end(args);
}

struct phrase victims_text(const struct root_cause *cause)
{
	const struct actor *victim = &cause->worst->victim;
	uint32_t others = cause->victims - 1;
	struct phrase out = { "" };

	if (victim->kind == ACTOR_NONE && others)
		append(&out, "%u remote clients", cause->victims);
	else if (victim->kind == ACTOR_NONE)
		append(&out, "a remote client");
	else if (others)
		append(&out, "%s and %u other thread%s", actor_text(victim).text, others,
		       others == 1 ? "" : "s");
	else
		append(&out, "%s", actor_text(victim).text);
	return out;
}

static const char *function_of(const struct callstack *stack G_GNUC_UNUSED)
{
	return NULL;
}

struct phrase in_function_text(const struct callstack *stack)
{
	const char *function = function_of(stack);
	struct phrase out = { "" };

	if (function)
		append(&out, " in %.*s", FUNCTION_TEXT_LIMIT, function);
	return out;
}

struct phrase root_text(const struct stall *stall G_GNUC_UNUSED)
{
	return (struct phrase){ "" };
}

struct phrase holders_text(const struct stall *stall)
{
	struct phrase out = { "" };

	append(&out, "%s", actor_text(wait_chain_holder(stall->wait_chain, 0)).text);
	return out;
}
