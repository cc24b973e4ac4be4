/* SPDX-License-Identifier: MIT */
/*
 * Turns the records of a recording back into events. The CTF library parses the recording's
 * metadata, and each class's fields are bound by name to the event schema. So a field or an event
 * type that this version does not know is passed over, and a field that a recording lacks is 0.
 *
 * The replay source owns the rules until it closes, since payloads point to their decoders. The
 * thread that reads the input calls everything here.
 */
#pragma once

#include "ctf/decode.h"
#include "event/event_buffer.h"
#include "event/event_classes.h"

/* What the replay source must do with an event. */
enum replay_action {
	REPLAY_NOTHING, /* no event is here */
	REPLAY_PASS,
	REPLAY_INSPECT, /* it is about the capture itself */
	REPLAY_FD_CHANGE, /* no event: `indirect` points to a struct fd_change */
	REPLAY_SKIP, /* its type is unknown to this version */
	REPLAY_STATEDUMP = 1 << 7, /* a flag: it restates what earlier segments said */
};

typedef uint8_t __attribute__((vector_size(16))) byte_vector;
typedef int16_t __attribute__((vector_size(16))) short_vector;
typedef uint16_t __attribute__((vector_size(16))) unsigned_short_vector;

#define PLAN_LOADS 4
#define PLAN_COMMS 2

/*
 * The fast way to fill an event from a record of fixed size, with no branch on its type. The first
 * 32 bytes of the event's union are `constant`, ORed with masked loads from the record. The last
 * load goes to the second 16 bytes, and the others to the first.
 */
struct copy_plan {
	byte_vector constant[2];
	byte_vector masks[PLAN_LOADS];
	int32_t from[PLAN_LOADS]; /* offsets in the record's fields; they may be negative */
	uint8_t loads_used; /* a bit for each */
	bool has_extras; /* checks or comms */
	uint8_t comm_count;
	/* A range check on each 16 bits of the result: masked and plus `bias`, they are <= `max`.
	 */
	struct {
		unsigned_short_vector mask, bias;
		short_vector max;
	} checks[2];
	/* The event gets a pointer to `from`, or NULL if the record has the mark. */
	struct {
		uint16_t from;
		uint8_t to, null_mark;
	} comms[PLAN_COMMS];
};

struct recording_rule {
	struct copy_plan plan;
	uint32_t size; /* of the fields that the plan covers, or UINT32_MAX if there is no plan */
	uint32_t indirect_size; /* of what `event->indirect` points to, or 0 */
	uint8_t type;
	uint8_t action; /* enum replay_action */
	bool has_payload;
	bool is_special; /* it has a payload, or its action is not REPLAY_PASS */
	const struct event_class *annotation; /* the class's comment in the metadata */
	struct ctf_event_class *class;
	struct ctf_layout
		own_fields; /* the scope that holds the event's members, up to the payload */
	GArray *bindings; /* which field holds each member, for records that no plan covers */
};

struct recording_rules {
	struct recording_rule *by_id;
	uint32_t count;
	struct ctf_trace *trace;
	struct event_classes *annotations;
	bool has_fd_changes;
	char *unknown_names; /* of the event types that are skipped, or NULL */
	struct ctf_record record; /* scratch space */
};

struct recording_rules *recording_rules_new(const char *metadata, GError **error);
void recording_rules_free(struct recording_rules *rules);

/* For a recording that has lost its EVENT_CAPTURE and its names: what the classes still show. */
uint32_t recording_rules_capabilities(const struct recording_rules *rules);
/* The name of the rule's syscall, or NULL. */
const char *recording_rule_syscall(const struct recording_rule *rule);

/*
 * Decodes the record whose fields start at `at`, and sets the event's union. Returns the end of
 * what it read, or NULL if that is past `end` or a value is out of range. The event may point into
 * the record and into the buffer's arena.
 */
const uint8_t *recording_rule_decode(struct recording_rules *rules,
				     const struct recording_rule *rule, const uint8_t *at,
				     const uint8_t *end, uint8_t marks, struct event *event,
				     struct event_buffer *buffer);

static inline byte_vector plan_load(const struct copy_plan *plan, const uint8_t *at, int index)
{
	byte_vector loaded;

	memcpy(&loaded, at + plan->from[index], sizeof(loaded));
	return loaded & plan->masks[index];
}

static inline void plan_comm(const struct copy_plan *plan, const uint8_t *at, uint8_t marks,
			     struct event *event, int index)
{
	const uint8_t *comm =
		marks & plan->comms[index].null_mark ? NULL : at + plan->comms[index].from;

	memcpy((char *)event + plan->comms[index].to, &comm, sizeof(comm));
}

static inline short_vector plan_check(const struct copy_plan *plan, byte_vector result, int index)
{
	byte_vector masked = result & (byte_vector)plan->checks[index].mask;

	return (short_vector)((unsigned_short_vector)masked + plan->checks[index].bias) >
	       plan->checks[index].max;
}

/* The same for a rule with a plan, all of whose `size` bytes are there. False if it is damaged. */
static inline bool copy_plan_run(const struct copy_plan *plan, const uint8_t *at, uint8_t marks,
				 struct event *event)
{
	char *members = (char *)event + offsetof(struct event, value);
	byte_vector low = plan->constant[0] | plan_load(plan, at, 0) | plan_load(plan, at, 1) |
			  plan_load(plan, at, 2);
	byte_vector high = plan->constant[1] | plan_load(plan, at, 3);

	memcpy(members, &low, sizeof(low));
	memcpy(members + sizeof(low), &high, sizeof(high));
	if (G_LIKELY(!plan->has_extras))
		return true;
	if (plan->comm_count > 0)
		plan_comm(plan, at, marks, event, 0);
	if (plan->comm_count > 1)
		plan_comm(plan, at, marks, event, 1);

	short_vector bad = plan_check(plan, low, 0) | plan_check(plan, high, 1);
	uint64_t halves[2];

	memcpy(halves, &bad, sizeof(halves));
	return !(halves[0] | halves[1]);
}
