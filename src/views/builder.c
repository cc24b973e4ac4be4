/* SPDX-License-Identifier: MIT */
#include "views/builder.h"

#include "base/clock.h"

uint64_t id_mix(uint64_t a, uint64_t b)
{
	uint64_t mixed = (a ^ a >> 31) * UINT64_C(0x9e3779b97f4a7c15);

	mixed = ((mixed ^ mixed >> 29) + b) * UINT64_C(0xd6e8feb86659fd93);
	return mixed ^ mixed >> 32;
}

uint64_t id_of_text(const char *text)
{
	uint64_t id = text != NULL;

	for (; text && *text; text++)
		id = (id ^ id >> 29 ^ (unsigned char)*text) * UINT64_C(0x9e3779b97f4a7c15);
	return id;
}

void row_set_party(struct row *row, const struct party *party)
{
	row->subject = scope_of_party(party);
	row->name = party_label(party);
	row->tid = party->kind == PARTY_THREAD ? party->tid : NO_ID;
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

const char *party_label(const struct party *party)
{
	if (party->kind == PARTY_NONE)
		return NULL;
	if (party->name[0])
		return party->name;
	return party->kind == PARTY_THREAD ? NULL : party_kind_name(party->kind);
}

static struct value value_party_tid(const struct party *party)
{
	return party->kind == PARTY_THREAD ? value_id(party->tid) : value_unknown();
}

struct value value_policy(const struct party *party)
{
	return value_text(party->kind == PARTY_THREAD ? policy_name(party->policy) : NULL);
}

struct value value_priority(const struct party *party)
{
	if (party->kind != PARTY_THREAD || party->policy == POLICY_UNKNOWN)
		return value_unknown();
	return value_signed(party->priority);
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

GETTER(get_party_name)
{
	return value_text(party_label(&MEMBER(struct party)));
}

GETTER(get_party_tid)
{
	return value_party_tid(&MEMBER(struct party));
}

GETTER(get_party_kind)
{
	uint8_t kind = MEMBER(struct party).kind;

	return value_text(kind == PARTY_NONE ? NULL : party_kind_name(kind));
}

GETTER(get_party_policy)
{
	return value_policy(&MEMBER(struct party));
}

GETTER(get_party_priority)
{
	return value_priority(&MEMBER(struct party));
}
