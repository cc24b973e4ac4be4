/* SPDX-License-Identifier: MIT */
/*
 * The table of finding rules, and what a rule can call. A rule is a pure function of one snapshot,
 * so any thread may run it. The manual's list of findings is generated from this table.
 */
#pragma once

#include "base/clock.h"
#include "base/units.h"
#include "findings/sentences.h"

/* In an interval shorter than this, a share of the time says little. */
#define SHARE_MIN_INTERVAL_NS (100 * NS_PER_MS)

struct finding_rule;

/* The examination of one interval, at one rule. */
struct finding_ctx {
	const struct finding_rule *rule; /* with the threshold that the user has set */
	const struct snapshot *snapshot;
	uint64_t length_ns; /* of the interval */
	GArray *drafts;
};

struct finding_rule {
	const char *kind; /* a public name; NULL ends an array of rules */
	const char *help; /* when the rule fires; "{}" stands for the threshold */
	const char *hint; /* what to try next, unless a finding has a hint of its own */
	uint32_t needs; /* the capabilities without which the rule cannot be checked */
	/* Its findings hold nobody up. They come last, and not at all for the root of another. */
	bool merely_busy;
	bool yields; /* its findings are dropped where one of another kind has the same cause */
	bool comes_first; /* its findings qualify all the others */
	uint64_t sustained_ns; /* a finding is shown only once it has gone on for this long */
	/* At most one of these is set. The settings file can change it. */
	uint64_t threshold_ns;
	unsigned int threshold_percent;
	uint64_t threshold_count;

	/* At least one of these is set. Stalls and threads are those that the user selected. */
	void (*on_stall)(struct finding_ctx *ctx, const struct stall *stall);
	void (*on_thread)(struct finding_ctx *ctx, const struct thread_record *thread);
	void (*on_cpu)(struct finding_ctx *ctx, const struct cpu_record *cpu);
	void (*on_disk)(struct finding_ctx *ctx, const struct disk_record *disk);
	void (*on_interval)(struct finding_ctx *ctx);
	/* For each root cause with this evidence that has a selected thread in a chain. */
	void (*on_cause)(struct finding_ctx *ctx, const struct root_cause *cause);
	enum wait_evidence evidence;
};

extern const struct finding_rule thread_rules[], starvation_rules[], machine_rules[], disk_rules[];
extern const struct finding_rule wait_rules[], lock_rules[], net_rules[], code_rules[];
extern const struct finding_rule failure_rules[], memory_rules[];

/* Every rule. The caller unrefs the array. */
GPtrArray *finding_rules(void);
/* "50 ms", "25%" or "100"; "" if the rule has no threshold. */
struct units_text finding_rule_threshold(const struct finding_rule *rule);
/* The rule's help, with the threshold filled in. The caller frees it. */
char *finding_rule_help(const struct finding_rule *rule);

/* What a rule knows of a finding besides its text. Leave at 0 whatever it does not know. */
struct finding_facts {
	/* Drafts of one kind with the same `about` are one finding, with the worst one's text. */
	uint64_t about;
	/* By its victims in this interval; findings are ranked by it. 0 takes its duration. */
	uint64_t lost_ns;
	uint64_t size; /* ranks the findings of one kind that lose no known time, such as a count */
	uint32_t victims; /* 0 counts as 1 if there is a `victim` */
	const struct actor *victim;
	uint32_t process_id; /* the victim's; `pid` counts only if this is not 0 */
	int32_t pid;
	const struct actor *cause;
	uint32_t cause_process_id; /* likewise */
	int32_t cause_pid;
	const char *function; /* that the cause was in */
	const char *hint;
	/* Without a duration, the finding covers the whole interval and goes on. */
	uint64_t start_ns;
	uint64_t duration_ns;
	bool ongoing;
	/* Gives the victim, the cause, the function and the times, where those are left at 0. */
	const struct stall *stall;
};

/* Adds a finding of the running rule's kind. */
void finding_report(struct finding_ctx *ctx, const struct finding_facts *facts, const char *format,
		    ...) G_GNUC_PRINTF(3, 4);

/*
 * The same for a root cause, which has all the facts. `hint` may be NULL. Of the findings of all
 * kinds with one root, that which is nearest to the root is kept. Its text gets the number of
 * victims at its end, unless it starts with victims_text().
 */
void finding_report_cause(struct finding_ctx *ctx, const struct root_cause *cause, const char *hint,
			  const char *format, ...) G_GNUC_PRINTF(4, 5);

/* `ns` as a share of the interval, rounded. */
unsigned int finding_percent(const struct finding_ctx *ctx, uint64_t ns);

/* The rule's `threshold_percent` of the interval. */
static inline uint64_t finding_threshold_share_ns(const struct finding_ctx *ctx)
{
	return (unsigned __int128)ctx->length_ns * ctx->rule->threshold_percent / 100;
}
