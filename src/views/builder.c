/* SPDX-License-Identifier: MIT */
#include "views/builder.h"

#include "base/clock.h"

uint64_t id_of_text(const char *text)
{
	uint64_t id = text != NULL;

	for (; text && *text; text++)
		id = (id ^ id >> 29 ^ (unsigned char)*text) * UINT64_C(0x9e3779b97f4a7c15);
	return id;
}

void row_set_actor(struct row *row, const struct actor *actor)
{
	row->subject = scope_of_actor(actor);
	row->name = actor_label(actor);
	row->tid = actor->kind == ACTOR_THREAD ? actor->tid : NO_ID;
}

void row_set_process(struct row *row, uint32_t process_id, int32_t pid, const char *comm)
{
	row->subject = scope_of(process_id ? SCOPE_PROCESS : SCOPE_NONE, process_id);
	row->process_id = process_id;
	row->pid = pid;
	row->name = comm && *comm ? comm : NULL;
}

struct value value_of_field(const struct field *field)
{
	switch (field->type) {
	case FIELD_SIGNED:
		return value_signed(field->as_signed);
	case FIELD_UNSIGNED:
		return value_unsigned(field->as_unsigned);
	case FIELD_REAL:
		return value_real(field->as_real);
	default:
		return value_unknown();
	}
}

struct value value_rate(const struct rows *rows, double amount)
{
	uint64_t ns = rows->snapshot->end_ns - rows->snapshot->start_ns;

	return ns ? value_real(amount * (double)NS_PER_S / (double)ns) : value_unknown();
}

struct value value_share(uint64_t part, uint64_t whole)
{
	return whole ? value_real(100.0 * (double)part / (double)whole) : value_unknown();
}

struct value value_percent(const struct rows *rows, uint64_t ns)
{
	return value_share(ns, rows->snapshot->end_ns - rows->snapshot->start_ns);
}

struct value value_percentile(const struct hist *hist, unsigned int percent)
{
	if (!hist->count)
		return value_unknown();
	return value_unsigned(hist_percentile(hist, percent / 100.0));
}

const char *actor_label(const struct actor *actor)
{
	if (actor->kind == ACTOR_NONE)
		return NULL;
	if (actor->name[0])
		return actor->name;
	return actor->kind == ACTOR_THREAD ? NULL : actor_kind_name(actor->kind);
}

static struct value value_actor_tid(const struct actor *actor)
{
	return actor->kind == ACTOR_THREAD ? value_id(actor->tid) : value_unknown();
}

struct value value_policy(const struct actor *actor)
{
	return value_text(actor->kind == ACTOR_THREAD ? policy_name(actor->policy) : NULL);
}

struct value value_priority(const struct actor *actor)
{
	if (actor->kind != ACTOR_THREAD || actor->policy == POLICY_UNKNOWN)
		return value_unknown();
	return value_signed(actor->priority);
}

#define MEMBER(type) (*(__typeof__(type) const *)((const char *)row->data + arg))

GETTER(get_tid)
{
	return value_id(row->tid);
}

GETTER(get_pid)
{
	return value_id(row->pid);
}

GETTER(get_name)
{
	struct value value = value_text(row->name);

	value.certainty = row->folded ? FOLDED : CERTAIN;
	return value;
}

GETTER(get_exited)
{
	return value_unsigned(row->exited);
}

GETTER(get_folded)
{
	return value_unsigned(row->folded);
}

GETTER(get_u64)
{
	return value_unsigned(MEMBER(uint64_t));
}

GETTER(get_nonzero)
{
	return MEMBER(uint64_t) ? value_unsigned(MEMBER(uint64_t)) : value_unknown();
}

GETTER(get_rate)
{
	return value_rate(rows, (double)MEMBER(uint64_t));
}

GETTER(get_percent)
{
	return value_percent(rows, MEMBER(uint64_t));
}

GETTER(get_u32)
{
	return value_unsigned(MEMBER(uint32_t));
}

GETTER(get_flag)
{
	return value_unsigned(MEMBER(bool));
}

GETTER(get_text)
{
	return value_text(MEMBER(char *));
}

GETTER(get_p50)
{
	return value_percentile(&MEMBER(struct hist), 50);
}

GETTER(get_p99)
{
	return value_percentile(&MEMBER(struct hist), 99);
}

GETTER(get_max)
{
	return value_percentile(&MEMBER(struct hist), 100);
}

GETTER(get_mean)
{
	const struct hist *hist = &MEMBER(struct hist);

	return hist->count ? value_unsigned(hist->total_ns / hist->count) : value_unknown();
}

GETTER(get_actor_name)
{
	return value_text(actor_label(&MEMBER(struct actor)));
}

GETTER(get_actor_tid)
{
	return value_actor_tid(&MEMBER(struct actor));
}

GETTER(get_actor_kind)
{
	uint8_t kind = MEMBER(struct actor).kind;

	return value_text(kind == ACTOR_NONE ? NULL : actor_kind_name(kind));
}

GETTER(get_actor_policy)
{
	return value_policy(&MEMBER(struct actor));
}

GETTER(get_actor_priority)
{
	return value_priority(&MEMBER(struct actor));
}
