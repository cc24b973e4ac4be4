/* SPDX-License-Identifier: MIT */
/*
 * The table of finding rules, and what a rule can call. A rule is a pure function of one snapshot,
 * so any thread may run it. The manual's list of findings is generated from this table.
 */
#pragma once

#include "base/clock.h"
#include "state/public/snapshot.h"

/* In an interval shorter than this, a share of the time says little. */
#define SHARE_MIN_INTERVAL_NS (100 * NS_PER_MS)

struct finding_rule;

/* The examination of one interval, at one rule. */
struct finding_ctx {
	const struct finding_rule *rule;
	const struct snapshot *snapshot;
	uint64_t length_ns; /* of the interval */
	GArray *findings;
	uint64_t left_out;
};

struct finding_rule {
	const char *kind; /* a public name; NULL ends an array of rules */
	const char *help; /* when the rule fires; "{}" stands for the threshold */
	/* At most one of these is set. */
	uint64_t threshold_ns;
	unsigned int threshold_percent;

	/* Exactly one of these is set. Stalls and threads are those that the user selected. */
	void (*on_stall)(struct finding_ctx *ctx, const struct stall *stall);
	void (*on_thread)(struct finding_ctx *ctx, const struct thread_record *thread);
	void (*on_cpu)(struct finding_ctx *ctx, const struct cpu_record *cpu);
	void (*on_disk)(struct finding_ctx *ctx, const struct disk_record *disk);
	void (*on_interval)(struct finding_ctx *ctx);
};

extern const struct finding_rule thread_rules[], machine_rules[], disk_rules[];
extern const struct finding_rule wait_rules[], lock_rules[], net_rules[], code_rules[];

/* Every rule. The caller unrefs the array. */
GPtrArray *finding_rules(void);
/* The rule's help, with the threshold filled in. The caller frees it. */
char *finding_rule_help(const struct finding_rule *rule);

/*
 * Adds a finding of the running rule's kind. `victim` may be NULL. `weight` is roughly the time
 * lost, in ns, and ranks findings of all kinds. Of those with the same kind and `about`, only the
 * heaviest is kept.
 */
void finding_add(struct finding_ctx *ctx, const struct actor *victim, uint64_t about, double weight,
		 const char *format, ...) G_GNUC_PRINTF(5, 6);

/* `ns` as a share of the interval, rounded. */
unsigned int finding_percent(const struct finding_ctx *ctx, uint64_t ns);

/* The rule's `threshold_percent` of the interval. */
static inline uint64_t finding_threshold_share_ns(const struct finding_ctx *ctx)
{
	return (unsigned __int128)ctx->length_ns * ctx->rule->threshold_percent / 100;
}

struct actor_text {
	char text[64];
};

/* An actor as a sentence names it: "audio (812)", "irq 31 eth0", "the CPU quota". */
struct actor_text actor_text(const struct actor *actor);
