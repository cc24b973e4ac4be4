/* SPDX-License-Identifier: MIT */
#include "state/net/peer_set.h"

#include "base/clock.h"
#include "base/compare.h"
#include "base/hash.h"
#include "base/label.h"

#define PEER_LIMIT 32768
/* Of the peers that have no connection any more, so many stay for the totals and their history. */
#define ENDED_PEER_LIMIT 4096
#define HISTORY_LIFE_NS (600 * NS_PER_S)
#define LAST_EVENT_NS (60 * NS_PER_S)
/* Retransmits are judged as a share, in which a long past would hide a burst. */
#define RETRANSMIT_WINDOW_NS (30 * NS_PER_S)

struct service_history {
	struct reply_history replies;
	uint32_t peers;
};

static uint64_t key_of(const struct peer_event *event)
{
	uint64_t owner = (uint64_t)(uint32_t)event->pid << 8 | event->transport << 4 | event->role;

	return hash_mix(owner, hash_text(event->address));
}

static void describe_owner(struct peer *peer, const struct process *process)
{
	struct thread *thread;

	peer->record.exited = !process || !process->group.live_tasks;
	if (!process)
		return;
	peer->record.process = actor_of_process(process);
	peer->record.selected = process->selected;
	process_for_each_thread(thread, process) {
		if (peer->record.selected)
			break;
		peer->record.selected = thread->identity.selected;
	}
}

static struct peer *add_peer(struct peer_set *set, const struct peer_event *event,
			     const struct process *process)
{
	if (set->peers->len >= PEER_LIMIT) {
		set->model->left_out[LEFT_OUT_CONNECTIONS]++;
		return NULL;
	}

	struct service_history *service = intmap_get(&set->services, event->service);
	struct peer *peer = g_new0(struct peer, 1);

	if (!service)
		intmap_put(&set->services, event->service,
			   service = g_new0(struct service_history, 1));
	service->peers++;
	peer->key = key_of(event);
	peer->pid = event->pid;
	peer->record = (struct peer_record){ .id = ++set->last_id,
					     .peer = actor_none(),
					     .transport = event->transport,
					     .role = event->role,
					     .address = label_new(event->address),
					     .service = event->service };
	describe_owner(peer, process);
	g_ptr_array_add(set->peers, peer);
	intmap_put(&set->by_key, peer->key, peer);
	return peer;
}

static void leave_service(struct peer_set *set, const struct peer *peer)
{
	struct service_history *service = intmap_get(&set->services, peer->record.service);

	if (!--service->peers)
		g_free(intmap_remove(&set->services, peer->record.service));
}

static void peer_free(void *data)
{
	label_unref(((struct peer *)data)->record.address);
	g_free(data);
}

/* The last counts of a process can come after its exit. Its pid can also be another's by then. */
static struct peer *get_peer(struct peer_set *set, const struct peer_event *event)
{
	if (!event->address || event->transport >= TRANSPORT_PIPE || event->role >= ROLE_NONE)
		return NULL;

	const struct process *process = process_find(set->model, event->pid);
	struct peer *peer = intmap_get(&set->by_key, key_of(event));

	if (process && (!peer || (peer->record.exited && peer->record.process.id != process->id)))
		peer = add_peer(set, event, process);
	if (peer) {
		peer->touched = true;
		peer->touched_ns = set->model->now_ns;
	}
	return peer;
}

struct peer *peer_set_find(struct peer_set *set, const struct socket_delay *delay)
{
	return get_peer(set, &(struct peer_event){ .pid = delay->pid,
						   .transport = delay->transport,
						   .role = delay->role,
						   .address = delay->address,
						   .service = delay->service });
}

const struct reply_history *peer_set_service_history(const struct peer_set *set, uint64_t service)
{
	const struct service_history *history = intmap_get(&set->services, service);

	return history ? &history->replies : NULL;
}

/* A client's service changes once its listener is known. */
static struct service_history *join_service(struct peer_set *set, struct peer *peer, uint64_t id)
{
	struct service_history *service = intmap_get(&set->services, id);

	if (peer->record.service == id)
		return service;
	if (!service)
		intmap_put(&set->services, id, service = g_new0(struct service_history, 1));
	service->peers++;
	leave_service(set, peer);
	peer->record.service = id;
	return service;
}

static void episode_add(struct episode *episode, uint64_t count, uint64_t amount, uint64_t now_ns)
{
	if (!episode->start_ns || now_ns - episode->last_ns > EPISODE_GAP_NS)
		*episode = (struct episode){ .start_ns = count ? now_ns : 0 };
	episode->count += count;
	episode->amount += amount;
	if (count)
		episode->last_ns = now_ns;
}

static void count_retransmits(struct episode *episode, const struct peer_event *event,
			      uint64_t now_ns)
{
	if (now_ns - episode->start_ns > RETRANSMIT_WINDOW_NS) {
		episode->count /= 2;
		episode->amount /= 2;
		episode->start_ns = episode->start_ns ? now_ns - RETRANSMIT_WINDOW_NS / 2 : 0;
	}
	episode_add(episode, event->retransmits, event->segments, now_ns);
	episode->count -= MIN(episode->count, event->duplicates);
}

void peer_add_delayed_acks(struct peer *peer, const struct socket_delay *delay, uint64_t now_ns)
{
	peer->record.counts.delayed_acks += delay->count;
	peer->record.counts.delayed_ack_ns += delay->total_ns;
	episode_add(&peer->record.delayed_acks, delay->count, delay->total_ns, now_ns);
}

void peer_set_note_coverage(struct peer_set *set, enum socket_coverage coverage)
{
	set->coverage = coverage;
	set->interval_coverage = MIN(set->interval_coverage, coverage);
}

void peer_set_take(struct peer_set *set, const struct peer_event *event)
{
	struct peer *peer = get_peer(set, event);

	if (!peer)
		return;

	const struct process *other =
		event->peer_pid ? process_find(set->model, event->peer_pid) : NULL;
	struct service_history *service = join_service(set, peer, event->service);
	struct peer_record *record = &peer->record;

	if (other)
		record->peer = actor_of_process(other);
	else if (!event->peer_pid && event->open)
		record->peer = actor_none();
	record->listens = event->listens;
	record->open = event->open;
	record->queue_length = event->queue_length;
	record->queue_limit = event->queue_limit;
	peer_counts_add(&record->counts,
			&(struct peer_counts){ .closed = event->closed,
					       .read_bytes = event->read_bytes,
					       .write_bytes = event->write_bytes,
					       .slow_replies = event->slow_replies,
					       .segments = event->segments,
					       .retransmits = event->retransmits,
					       .resets = event->resets,
					       .drops = event->drops,
					       .overflows = event->overflows,
					       .reply_max_ns = event->reply_sample_ns,
					       .connect_max_ns = event->connect_max_ns });
	count_retransmits(&record->retransmits, event, set->model->now_ns);
	episode_add(&record->overflows, event->overflows, 0, set->model->now_ns);
	if (event->role != ROLE_CLIENT)
		return;
	reply_history_add_quick(&peer->history, event->quick_replies, event->reply_sample_ns,
				event->closed);
	reply_history_add_quick(&service->replies, event->quick_replies, event->reply_sample_ns,
				event->closed);
}

/* ---- Snapshots ---- */

static bool lasts(const struct peer *peer)
{
	return peer->record.open || peer->record.listens;
}

static void report(const struct peer_set *set, struct snapshot *snapshot, bool totals)
{
	struct net_report *net =
		g_malloc(sizeof(*net) + set->peers->len * sizeof(struct peer_record));

	net->count = 0;
	net->coverage = totals ? set->total_coverage : set->interval_coverage;
	for (guint i = 0; i < set->peers->len; i++) {
		const struct peer *peer = set->peers->pdata[i];

		if (!totals && !peer->touched && !lasts(peer))
			continue;

		struct peer_record *record = &net->peers[net->count++];

		*record = peer->record;
		record->usual_reply_ns = reply_history_usual_ns(&peer->history);
		if (totals)
			record->counts = peer->total;
		label_ref(record->address);
	}

	size_t size = sizeof(*net) + net->count * sizeof(struct peer_record);

	snapshot->net = g_realloc(net, net->count ? size : 0);
	snapshot->bytes += size;
}

/* Those that the user did not select go first, and then those that ended first. */
static int least_wanted_last(const void *a, const void *b)
{
	const struct peer *x = *(struct peer *const *)a, *y = *(struct peer *const *)b;

	return lasts(y) - lasts(x)
		       ?: y->record.selected - x->record.selected
		       ?: LARGER_FIRST(x->touched_ns, y->touched_ns);
}

static void remove_peer(struct peer_set *set, guint index)
{
	const struct peer *peer = set->peers->pdata[index];

	if (intmap_get(&set->by_key, peer->key) == peer)
		intmap_remove(&set->by_key, peer->key);
	set->forgotten += peer->record.selected;
	leave_service(set, peer);
	g_ptr_array_remove_index_fast(set->peers, index);
}

static void remove_ended(struct peer_set *set)
{
	guint ended = 0;

	for (guint i = set->peers->len; i--;) {
		const struct peer *peer = set->peers->pdata[i];

		if (lasts(peer))
			continue;
		if (!set->model->config.keep_totals &&
		    set->model->now_ns - peer->touched_ns > HISTORY_LIFE_NS)
			remove_peer(set, i);
		else
			ended++;
	}
	if (ended <= ENDED_PEER_LIMIT)
		return;
	g_ptr_array_sort(set->peers, least_wanted_last);
	for (; ended > ENDED_PEER_LIMIT * 3 / 4; ended--)
		remove_peer(set, set->peers->len - 1);
}

void peer_set_end_interval(struct peer_set *set, struct snapshot *snapshot)
{
	for (guint i = 0; i < set->peers->len; i++) {
		struct peer *peer = set->peers->pdata[i];

		if (!peer->record.exited)
			describe_owner(peer, process_find(set->model, peer->pid));
	}
	report(set, snapshot, false);
	set->total_coverage = MIN(set->total_coverage, set->interval_coverage);
	set->interval_coverage = set->coverage;
	for (guint i = 0; i < set->peers->len; i++) {
		struct peer *peer = set->peers->pdata[i];

		peer_counts_add(&peer->total, &peer->record.counts);
		peer->record.counts = (struct peer_counts){ 0 };
		peer->touched = false;
		/* The event that ends it may have fallen into a gap of a recording. */
		if (peer->record.exited && set->model->now_ns - peer->touched_ns > LAST_EVENT_NS) {
			peer->record.open = 0;
			peer->record.listens = false;
		}
	}
	remove_ended(set);
}

void peer_set_totals(const struct peer_set *set, struct snapshot *snapshot)
{
	report(set, snapshot, true);
	snapshot->left_out[LEFT_OUT_CONNECTIONS] += set->forgotten;
}

void peer_set_begin(struct peer_set *set)
{
	for (guint i = 0; i < set->peers->len; i++) {
		struct peer *peer = set->peers->pdata[i];

		peer->record.counts = (struct peer_counts){ 0 };
		peer->touched = false;
	}
}

void peer_set_init(struct peer_set *set, struct model *model)
{
	*set = (struct peer_set){ .model = model,
				  .coverage = COVERAGE_PACKETS,
				  .interval_coverage = COVERAGE_PACKETS,
				  .total_coverage = COVERAGE_PACKETS,
				  .peers = g_ptr_array_new_with_free_func(peer_free) };
}

void peer_set_clear(struct peer_set *set)
{
	g_ptr_array_unref(set->peers);
	intmap_clear(&set->by_key, NULL);
	intmap_clear(&set->services, g_free);
}
