/* SPDX-License-Identifier: MIT */
#include "findings/sentences.h"

#include <string.h>

#include "base/units.h"
#include "state/public/callstack.h"

#define FUNCTION_TEXT_LIMIT 120
/* Past this many, a sentence only counts the links; the stall has them all. */
#define NAMED_LINKS 5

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
		append(&out, "%u clients", cause->victims);
	else if (victim->kind == ACTOR_NONE)
		append(&out, "a remote client");
	else if (others)
		append(&out, "%s and %u other thread%s", actor_text(victim).text, others,
		       others == 1 ? "" : "s");
	else
		append(&out, "%s", actor_text(victim).text);
	return out;
}

char *function_worth_naming(const struct callstack *stack)
{
	const struct callframe *frame = callstack_own_frame(stack);
	bool in_a_file = frame && frame->binary && frame->binary[0] != '[';

	return frame && (!frame->unnamed || in_a_file) ? frame->function : NULL;
}

struct phrase in_function_text(const struct callstack *stack)
{
	struct phrase out = { "" };

	if (function_worth_naming(stack))
		append(&out, " in %.*s", FUNCTION_TEXT_LIMIT, callstack_function(stack));
	return out;
}

static bool is_named(const struct callstack *stack)
{
	return stack && !callstack_own_frame(stack)->unnamed;
}

/* What a thread sleeps on, for want of its function's name. */
static const char *sleep_words(enum reason reason)
{
	static const char *const words[REASON_COUNT] = {
		[REASON_LOCK] = " on a lock",
		[REASON_FUTEX] = " on a futex",
		[REASON_PIPE] = " on a pipe",
		[REASON_NETWORK] = " on a socket",
		[REASON_TIMER] = " on a timer",
		[REASON_CHILD] = " until a child ends",
		[REASON_POLL] = " until input comes",
		[REASON_FAULT] = " in a page fault",
		[REASON_SIGNAL] = " until a signal comes",
		[REASON_IPC] = " on a semaphore or queue",
	};

	return words[reason] ?: "";
}

static void append_stop(struct phrase *out, const struct wait_root *root)
{
	static const char *const signals[] = { "SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU" };
	unsigned int index = root->signal - (unsigned int)LINUX_SIGSTOP;

	append(out, "stopped");
	if (index < G_N_ELEMENTS(signals))
		append(out, " by %s", signals[index]);
	else
		append(out, " by a signal or a debugger");
	if (root->behind.kind == ACTOR_THREAD)
		append(out, " from %s", actor_text(&root->behind).text);
}

static void append_cpu_wait(struct phrase *out, const struct wait_root *root)
{
	if (root->ran && function_worth_naming(root->stack))
		append(out, "running %.*s but mostly ", FUNCTION_TEXT_LIMIT,
		       callstack_function(root->stack));
	if (root->behind.kind == ACTOR_QUOTA)
		append(out, "throttled by %s", actor_text(&root->behind).text);
	else if (root->behind.kind == ACTOR_NONE)
		append(out, "waiting for a CPU");
	else
		append(out, "waiting for a CPU behind %s", actor_text(&root->behind).text);
}

static void append_block(struct phrase *out, const struct wait_root *root)
{
	append(out, "blocked%s", in_function_text(root->stack).text);
	if (root->name)
		append(out, " on %.256s", root->name);
	else if (root->reason == REASON_DISK)
		append(out, " on a disk");
	else if (root->reason == REASON_FAULT)
		append(out, " in a page fault");
	if (root->behind.kind != ACTOR_NONE)
		append(out, " behind %s", actor_text(&root->behind).text);
}

struct phrase root_words(const struct wait_root *root)
{
	const char *function = function_worth_naming(root->stack);
	struct phrase out = { "" };

	if (root->kind == ROOT_DEADLOCK)
		append(&out, "in a deadlock");
	else if (root->state == STATE_RUNNING)
		append(&out, "running%s%.*s", function ? " " : "", FUNCTION_TEXT_LIMIT,
		       function ?: "");
	else if (root->state == STATE_SLEEPING)
		append(&out, "asleep%s%s", is_named(root->stack) ? "" : sleep_words(root->reason),
		       in_function_text(root->stack).text);
	else if (root->state == STATE_WAITING)
		append_cpu_wait(&out, root);
	else if (root->state == STATE_BLOCKED)
		append_block(&out, root);
	else if (root->state == STATE_STOPPED)
		append_stop(&out, root);
	return out;
}

struct phrase root_text(const struct stall *stall)
{
	const struct wait_root *root = &stall->wait_chain->root;
	struct phrase words = root_words(root), out = { "" };

	if (*words.text && (root->state == STATE_SLEEPING || root->state == STATE_STOPPED ||
			    root->kind == ROOT_DEADLOCK))
		append(&out, ", %s", words.text);
	else if (*words.text)
		append(&out, ", which %s %s", stall->ongoing ? "is" : "was", words.text);
	return out;
}

/* What a link waits for, so that the next link's name can follow. */
static struct phrase awaited_text(const struct wait_link *link)
{
	struct phrase out = { "" };

	if (link->evidence == WAIT_LOCK || link->evidence == WAIT_KERNEL_LOCK)
		append(&out, "%.256s, held by ", link->on ?: "a lock");
	else if (link->evidence == WAIT_REPLY || link->evidence == WAIT_UNREAD)
		append(&out, "a reply from ");
	else if (link->evidence == WAIT_ACCEPT || link->evidence == WAIT_CONNECT)
		append(&out, "a connection to ");
	else if (link->evidence == WAIT_WRITE)
		append(&out, "room in %.256s, read by ", link->on ?: "a pipe or socket");
	return out;
}

struct phrase holders_text(const struct stall *stall)
{
	const struct wait_chain *chain = stall->wait_chain;
	struct phrase out = { "" };

	for (const struct wait_link *link = chain->links + 1; link < chain->links + chain->length;
	     link++) {
		const char *verb = stall->ongoing ? "waits" : "waited";
		unsigned int later = chain->links + chain->length - link - 1;

		if (link == chain->links + NAMED_LINKS && later > 1) {
			append(&out, "%s, which %s through %u more threads for ",
			       actor_text(&link->thread).text, verb, later);
			break;
		}
		append(&out, "%s, which %s%s for %s", actor_text(&link->thread).text, verb,
		       in_function_text(is_named(link->stack) ? link->stack : NULL).text,
		       awaited_text(link).text);
	}
	if (chain->root.kind == ROOT_ADDRESS)
		append(&out, "%s", chain->root.name);
	else if (chain->root.kind == ROOT_UNKNOWN)
		append(&out, "something unknown");
	else
		append(&out, "%s%s", actor_text(&chain->root.actor).text, root_text(stall).text);
	return out;
}

struct phrase finding_headline(const struct finding *finding)
{
	const struct stall *stall = finding->stall;
	const struct wait_chain *chain = stall ? stall->wait_chain : NULL;
	struct phrase out = { "" };

	if (!chain || chain->length < 2 || stall->waits > 1 || stall->victim.kind == ACTOR_NONE ||
	    (chain->root.kind != ROOT_THREAD && chain->root.kind != ROOT_ADDRESS))
		return out;
	append(&out, "%s", actor_text(&stall->victim).text);
	if (finding->victims > 1)
		append(&out, " and %u more", finding->victims - 1);
	append(&out, " %s %s, in the end for ",
	       !stall->ongoing	      ? "waited"
	       : finding->victims > 1 ? "have waited"
				      : "has waited",
	       units_time(stall->duration_ns).text);
	if (chain->root.kind == ROOT_ADDRESS)
		append(&out, "%s", chain->root.name);
	else
		append(&out, "%s%s", actor_text(&chain->root.actor).text, root_text(stall).text);
	return out;
}
