/* SPDX-License-Identifier: MIT */
/* Rules about block devices. */
#include "base/units.h"
#include "findings/rules.h"

static char *describe_request(const struct disk_request *request)
{
	static const char *const ops[] = { [BLOCK_READ] = "read",
					   [BLOCK_WRITE] = "write",
					   [BLOCK_FLUSH] = "flush",
					   [BLOCK_OTHER] = "request",
					   [BLOCK_DISCARD] = "discard" };
	const char *op = ops[request->op];

	if (request->writeback)
		return g_strdup("writeback");
	if (request->owner.kind == ACTOR_NONE)
		return g_strdup_printf("a %s", op);
	return g_strdup_printf("a %s by %s", op, actor_text(&request->owner).text);
}

/* ", while fio (812) had 93% of the disk", or nothing. */
static char *describe_culprit(const struct disk_request *request)
{
	if (request->behind.kind == ACTOR_NONE)
		return g_strdup("");
	return g_strdup_printf(", while %s had %u%% of the disk", actor_text(&request->behind).text,
			       request->behind_percent);
}

static struct finding_facts facts_of_request(const struct disk_record *disk,
					     const struct disk_request *request)
{
	return (struct finding_facts){
		.about = disk->device,
		.victim = request->owner.kind == ACTOR_THREAD ? &request->owner : NULL,
		.cause = &request->behind,
		.start_ns = request->issued_ns,
		.duration_ns = request->device_ns,
		.ongoing = request->in_flight,
	};
}

static const struct disk_request *slowest_request(const struct disk_record *disk, bool in_flight)
{
	for (uint32_t i = 0; i < disk->slowest_count; i++)
		if (disk->slowest[i].in_flight == in_flight)
			return &disk->slowest[i];
	return NULL;
}

static void slow_disk(struct finding_ctx *ctx, const struct disk_record *disk)
{
	const struct disk_request *request = slowest_request(disk, false);
	uint64_t p99_ns = hist_percentile(&disk->latency, 0.99);

	if (!request || p99_ns < ctx->rule->threshold_ns)
		return;

	g_autofree char *what = describe_request(request);
	g_autofree char *culprit = describe_culprit(request);
	struct finding_facts facts = facts_of_request(disk, request);

	finding_report(ctx, &facts, "%s is slow: median %s, and %s took %s%s", disk->name,
		       units_time(hist_percentile(&disk->latency, 0.5)).text, what,
		       units_time(request->device_ns).text, culprit);
}

static void stuck_request(struct finding_ctx *ctx, const struct disk_record *disk)
{
	const struct disk_request *request = slowest_request(disk, true);

	if (!request || request->device_ns < ctx->rule->threshold_ns)
		return;

	g_autofree char *what = describe_request(request);
	g_autofree char *culprit = describe_culprit(request);
	struct finding_facts facts = facts_of_request(disk, request);

	finding_report(ctx, &facts, "%s has been in flight on %s for %s%s", what, disk->name,
		       units_time(request->device_ns).text, culprit);
}

const struct finding_rule disk_rules[] = {
	{ "slow-disk", "The 99th percentile of a disk's requests was {}.",
	  .threshold_ns = 100 * NS_PER_MS, .on_disk = slow_disk, .needs = CAPABILITY_BLOCK,
	  .hint = "See who uses the disk in the I/O view or the disk_users table; limit them with ionice or io.max." },
	{ "stuck-request", "A block request has been in flight for {}.", .threshold_ns = NS_PER_S,
	  .on_disk = stuck_request, .needs = CAPABILITY_BLOCK,
	  .hint = "Look for resets and time-outs of the device in the kernel's log." },
	{ 0 },
};
