/* SPDX-License-Identifier: MIT */
/* Rules about waits for a stopped process, and for a thread that missed its turn. */
#include "findings/rules.h"

static void stopped(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	int32_t pid = stall->wait_chain->root.pid;

	if (stall->duration_ns < ctx->rule->threshold_ns)
		return;

	g_autofree char *hint =
		pid == NO_ID
			? NULL
			: g_strdup_printf("Resume it with kill -CONT %d, or detach its debugger.",
					  pid);
	const char *verb = !stall->ongoing	? "waited"
			   : cause->victims > 1 ? "have waited"
						: "has waited";

	finding_report_cause(ctx, cause, hint, "%s %s %s for %s", victims_text(cause).text, verb,
			     units_time(stall->duration_ns).text, holders_text(stall).text);
}

static void unusual_sleep(struct finding_ctx *ctx, const struct root_cause *cause)
{
	const struct stall *stall = cause->worst;
	const struct wait_link *link = stall->wait_chain->links;

	if (stall->duration_ns >= ctx->rule->threshold_ns)
		finding_report_cause(ctx, cause, NULL, "%s slept %s%s, usually %s, waiting for %s",
				     victims_text(cause).text, units_time(stall->duration_ns).text,
				     in_function_text(link->stack).text,
				     units_time(link->usual_ns).text, holders_text(stall).text);
}

const struct finding_rule wait_rules[] = {
	{ "stopped", "A thread waited {} for a process that a signal or a debugger had stopped.",
	  .threshold_ns = 200 * NS_PER_MS, .evidence = WAIT_STOPPED, .on_cause = stopped,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Resume it with kill -CONT, or detach its debugger." },
	{ "unusual-sleep",
	  "A thread that another woke steadily slept for {}, and ten times its longest sleep of the last minute, while that one was busy.",
	  .threshold_ns = 500 * NS_PER_MS, .evidence = WAIT_RHYTHM, .on_cause = unusual_sleep,
	  .needs = CAPABILITY_SCHED | CAPABILITY_WAKEUPS,
	  .hint = "Move the long work off the thread that feeds the others." },
	{ 0 },
};
