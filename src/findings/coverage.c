/* SPDX-License-Identifier: MIT */
/* Says which rules a snapshot could be checked against. */
#include "findings/findings.h"
#include "findings/rules.h"

/* A rule that lacks several of these is listed under the first. */
static const struct {
	uint32_t capabilities;
	const char *lack;
} lacks[] = {
	{ CAPABILITY_SCHED, "scheduler events" },
	{ CAPABILITY_WAKEUPS, "wake-ups" },
	{ CAPABILITY_SOCKETS, "socket events" },
	{ CAPABILITY_LOCK_OWNERS, "the owners of locks" },
	{ CAPABILITY_KERNEL_LOCKS, "the kernel's lock events" },
	{ CAPABILITY_STACKS | CAPABILITY_SAMPLES, "stacks" },
	{ CAPABILITY_SYSCALLS, "syscall tracing" },
	{ CAPABILITY_BLOCK, "block events" },
	{ CAPABILITY_IRQS, "interrupt events" },
	{ CAPABILITY_RECLAIM, "reclaim events" },
	{ CAPABILITY_STEAL, "stolen time" },
	{ ~0U, "the events that they need" },
};

enum {
	CHECKED = -1,
	MUTED = -2
};

/* One of the above, or an index into `lacks`. */
static int standing(const struct snapshot *snapshot, const GPtrArray *rules, guint index)
{
	const struct finding_rule *rule = rules->pdata[index];
	uint32_t missing = rule->needs & ~(snapshot->capabilities & ~snapshot->shed);
	int lack = 0;

	if (snapshot->muted_rules >> index & 1)
		return MUTED;
	if (!missing)
		return CHECKED;
	while (!(lacks[lack].capabilities & missing))
		lack++;
	return lack;
}

bool findings_could_check(const struct snapshot *snapshot, const GPtrArray *rules, guint index)
{
	return standing(snapshot, rules, index) == CHECKED;
}

/* Appends "Heading: kind, kind." if any rule has that standing. */
static void append_kinds(GString *text, const struct snapshot *snapshot, const GPtrArray *rules,
			 int wanted, const char *heading)
{
	bool any = false;

	for (guint i = 0; i < rules->len; i++) {
		if (standing(snapshot, rules, i) != wanted)
			continue;
		if (!any)
			g_string_append_printf(text, "%s%s:", text->len ? " " : "", heading);
		g_string_append_printf(text, "%s %s", any ? "," : "",
				       ((const struct finding_rule *)rules->pdata[i])->kind);
		any = true;
	}
	if (any)
		g_string_append_c(text, '.');
}

char *findings_coverage_text(const struct snapshot *snapshot)
{
	g_autoptr(GPtrArray) rules = finding_rules();
	GString *text = g_string_new(NULL);

	append_kinds(text, snapshot, rules, CHECKED, "Checked");
	for (int i = 0; i < (int)G_N_ELEMENTS(lacks); i++) {
		g_autofree char *heading =
			g_strconcat("Not checked, for want of ", lacks[i].lack, NULL);

		append_kinds(text, snapshot, rules, i, heading);
	}
	append_kinds(text, snapshot, rules, MUTED, "Muted in the settings");
	if (snapshot->capabilities & CAPABILITY_SCHED)
		g_string_append(text, " Waits between goroutines or async tasks cannot be seen.");
	return g_string_free(text, false);
}
