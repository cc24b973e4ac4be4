/* SPDX-License-Identifier: MIT */
/*
 * Snapshots that have been through the history's and the log's encoding. With --log=DIR it writes
 * its sample there and ends, which is how the second file of tests/data/log-1 was made.
 */
#include <string.h>

#include "history/log_writer.h"
#include "history/message_reader.h"
#include "history/message_writer.h"
#include "history/stored_types.h"
#include "history/thinning.h"
#include "state/public/stat_table.h"
#include "unit/views/sample.h"
#include "views/report/format.h"
#include "views/views.h"

#define THREADS 40
#define HISTORY 200

static char *json_of(struct snapshot *snapshot)
{
	char *tables[] = { "all,stacks,functions", NULL };
	GString *out = g_string_new(NULL);
	struct printer printer;

	g_assert_true(printer_init(
		&printer, &(struct view_config){ .format = "json", .tables = tables, .limit = -1 },
		NULL));
	printer_print(&printer, snapshot, out);
	printer_clear(&printer);
	return g_string_free(out, false);
}

static void assert_same_report(struct snapshot *actual, struct snapshot *expected)
{
	g_autofree char *actual_json = json_of(actual);
	g_autofree char *expected_json = json_of(expected);

	g_assert_cmpstr(actual_json, ==, expected_json);
}

/* Takes over the piece. */
static struct snapshot *read_back(struct block_reader *reader, GBytes *piece)
{
	g_assert_true(
		block_reader_add(reader, g_bytes_get_data(piece, NULL), g_bytes_get_size(piece)));
	g_bytes_unref(piece);
	return block_read_snapshot(reader, block_reader_count(reader) - 1);
}

static void test_every_table_comes_back(void)
{
	struct snapshot *sample = sample_of_everything("a \"name\"\n\xff");
	struct block_writer *writer = block_writer_new();
	struct block_reader *reader = block_reader_new(&(struct rebase){ 0 });

	/* The second time, everything that can be shared has been defined already. */
	for (int i = 0; i < 2; i++) {
		struct snapshot *copy = read_back(reader, block_write_snapshot(writer, sample));

		assert_same_report(copy, sample);
		snapshot_unref(copy);
	}
	block_reader_free(reader);
	block_writer_free(writer);
	snapshot_unref(sample);
}

static void test_every_counter_has_a_number(void)
{
	struct snapshot *sample = sample_new(0);
	struct thread_record record = sample_thread(10, 10, "worker", 0);
	struct block_writer *writer = block_writer_new();
	struct block_reader *reader = block_reader_new(&(struct rebase){ 0 });

	memset(&record.stats.counters, 0xa5, sizeof(record.stats.counters));
	sample_add(sample, &record, NULL);

	struct snapshot *copy = read_back(reader, block_write_snapshot(writer, sample));

	g_assert_cmpmem(&copy->records[0]->stats.counters, sizeof(struct thread_counters),
			&sample->records[0]->stats.counters, sizeof(struct thread_counters));
	snapshot_unref(copy);
	block_reader_free(reader);
	block_writer_free(writer);
	snapshot_unref(sample);
}

/* The snapshot, or NULL if the bytes are refused. */
static struct snapshot *read_plain(const char *bytes, size_t size)
{
	struct message_reader *reader = message_reader_new(&(struct rebase){ 0 });
	struct interval_message message = { 0 };

	if (!message_reader_add(reader, g_bytes_new(bytes, size)) ||
	    !message_read(reader, 0, &stored_interval, &message))
		g_clear_pointer(&message.snapshot, snapshot_unref);
	outline_clear(&message.outline);
	message_reader_free(reader);
	return message.snapshot;
}

static GString *plain_bytes_of(struct snapshot *snapshot)
{
	struct message_writer *writer = message_writer_new();
	GString *bytes = g_string_new(NULL);

	message_write(writer, &stored_interval, &(struct interval_message){ .snapshot = snapshot },
		      bytes);
	message_writer_free(writer);
	return bytes;
}

static void test_fields_of_a_later_release_are_passed_over(void)
{
	struct snapshot *sample = sample_of_everything("shop");
	g_autoptr(GString) bytes = plain_bytes_of(sample);

	/* Before the ends of the snapshot and of the message. */
	g_string_truncate(bytes, bytes->len - 2);
	wire_put(bytes, 200 << WIRE_BITS | WIRE_MESSAGE);
	wire_put(bytes, 1 << WIRE_BITS | WIRE_BYTES);
	wire_put_bytes(bytes, "\0\0", 2);
	wire_put(bytes, WIRE_END);
	wire_put(bytes, 201 << WIRE_BITS | WIRE_NUMBER);
	wire_put(bytes, UINT64_MAX);
	g_string_append_len(bytes, "\0\0", 2);

	struct snapshot *copy = read_plain(bytes->str, bytes->len);

	g_assert_nonnull(copy);
	assert_same_report(copy, sample);
	snapshot_unref(copy);
	snapshot_unref(sample);
}

/* Under the sanitizers, this also finds what a half-read snapshot leaks. */
static void test_no_part_of_a_message_is_taken(void)
{
	struct snapshot *sample = sample_of_everything("shop");
	g_autoptr(GString) bytes = plain_bytes_of(sample);

	for (size_t size = 0; size < bytes->len; size++)
		g_assert_null(read_plain(bytes->str, size));
	snapshot_unref(sample);
}

/* Each thread waits behind all the others, for times that do not compress. */
static struct snapshot *crowd(uint64_t sequence)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(sequence);
	struct snapshot *snapshot = sample_new(sequence);

	for (int32_t tid = 1; tid <= THREADS; tid++) {
		struct thread_record record = sample_thread(tid, tid, "worker", sequence + 1);

		for (int32_t by = 1; by <= THREADS; by++) {
			uint64_t ns = g_rand_int_range(random, 1000, 1 << (20 + by / 4));

			sample_wait(&record, REASON_CPU, sample_actor(by, "worker"), ns);
			hist_add(&record.stats.latency, ns);
			hist_add(&record.stats.latency, ns / 3);
		}
		sample_add(snapshot, &record, NULL);
	}
	return snapshot;
}

static double waited_ns(const struct thread_record *record)
{
	double sum_ns = 0;

	stat_table_for_each(entry, &record->stats.stat_table)
		sum_ns += (double)entry->time.total_ns;
	return sum_ns;
}

static void assert_thinner(const struct thread_record *thin, const struct thread_record *whole)
{
	g_assert_cmpmem(&thin->stats.counters, sizeof(struct thread_counters),
			&whole->stats.counters, sizeof(struct thread_counters));
	g_assert_cmpfloat_with_epsilon(waited_ns(thin), waited_ns(whole), waited_ns(whole) / 200);
	g_assert_cmpuint(hist_percentile(&thin->stats.latency, 0.99), ==,
			 hist_percentile(&whole->stats.latency, 0.99));
	g_assert_cmpuint(hist_percentile(&thin->stats.latency, 0.5), ==,
			 hist_percentile(&whole->stats.latency, 0.5));
}

static void test_thinning_keeps_the_budget_and_the_sums(void)
{
	struct thinning thinning = { .budget_bytes = 6000 };
	struct block_writer *writer = block_writer_new();
	struct block_reader *reader = block_reader_new(&(struct rebase){ 0 });
	size_t late_bytes = 0;

	for (uint64_t i = 0; i < 100; i++) {
		struct snapshot *whole = crowd(i);
		GBytes *piece = thinning_write(&thinning, writer, whole);

		if (!i)
			g_assert_cmpuint(g_bytes_get_size(piece), >, 3 * thinning.budget_bytes / 2);
		late_bytes += i < 70 ? 0 : g_bytes_get_size(piece);

		struct snapshot *thin = read_back(reader, piece);

		for (uint32_t t = 0; t < THREADS; t++)
			assert_thinner(thin->records[t], whole->records[t]);
		snapshot_unref(thin);
		snapshot_unref(whole);
	}
	g_assert_cmpuint(late_bytes / 30, <, 11 * thinning.budget_bytes / 10);
	block_reader_free(reader);
	block_writer_free(writer);
}

static void test_thinning_folds_brief_processes(void)
{
	struct thinning thinning = { .budget_bytes = 1, .debt_bytes = 1000 };
	struct block_writer *writer = block_writer_new();
	struct block_reader *reader = block_reader_new(&(struct rebase){ 0 });
	struct snapshot *whole = sample_new(1);
	uint64_t user_ns = 0, processes = 0;

	for (int32_t pid = 1; pid <= 100; pid++) {
		struct thread_record record = sample_thread(pid, pid, "grep", pid);

		record.state = STATE_EXITED;
		record.identity.start_ns = whole->start_ns + pid;
		sample_add(whole, &record, NULL);
	}

	struct snapshot *thin = read_back(reader, thinning_write(&thinning, writer, whole));

	g_assert_cmpuint(thin->record_count, ==, 3);
	g_assert_cmpint(thin->records[1]->identity.pid, ==, 100);
	for (uint32_t i = 0; i < thin->record_count; i++) {
		user_ns += thin->records[i]->stats.counters.user_ns;
		processes += thin->records[i]->processes + thin->records[i]->identity.leader;
	}
	g_assert_cmpuint(user_ns, ==, 5050);
	g_assert_cmpuint(processes, ==, 100);
	snapshot_unref(thin);
	snapshot_unref(whole);
	block_reader_free(reader);
	block_writer_free(writer);
}

static void test_packed_history_holds_its_length(void)
{
	const struct snapshot_queue_config config = { HISTORY, 4 << 20, false };
	struct snapshot_queue *snapshots = snapshot_queue_new(&config);
	size_t unpacked_bytes = 0;

	g_assert_true(snapshot_queue_pack_history(snapshots, NULL));
	for (uint64_t i = 0; i < HISTORY + 30; i++) {
		struct snapshot *interval = crowd(i);

		interval->bytes = sizeof(struct stat_entry) * THREADS * THREADS;
		unpacked_bytes += interval->bytes;
		snapshot_queue_publish(snapshots, interval);
	}
	g_assert_cmpuint(unpacked_bytes, >, 10 * config.history_bytes);
	g_assert_cmpuint(snapshot_queue_status(snapshots).first, ==, 30);
	for (uint64_t i = HISTORY + 30; i-- > 30;) {
		struct snapshot *interval = snapshot_queue_interval(snapshots, i);

		g_assert_cmpuint(interval->sequence, ==, i);
		g_assert_cmpuint(interval->records[0]->stats.counters.user_ns, ==, i + 1);
		snapshot_unref(interval);
	}
	snapshot_queue_free(snapshots);
}

static void fail_on_notice(void *context G_GNUC_UNUSED, const char *topic, const char *text)
{
	g_error("%s: %s", topic, text);
}

static int write_sample(const char *directory)
{
	const struct log_writer_config config = { .directory = directory,
						  .from_trace = true,
						  .notify = fail_on_notice };
	struct log_writer *writer = log_writer_open(&config, NULL);
	struct snapshot *sample = sample_of_everything("shop");

	sample->wall_offset_ns = INT64_C(1800000000) * (int64_t)NS_PER_S;
	sample->start_ns = MAX(sample->start_ns, 1);
	if (writer)
		log_writer_add(writer, sample);
	snapshot_unref(sample);
	return !writer || !log_writer_close(writer, NULL);
}

int main(int argc, char **argv)
{
	if (argc == 2 && g_str_has_prefix(argv[1], "--log="))
		return write_sample(strchr(argv[1], '=') + 1);
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/stored/every-table-comes-back", test_every_table_comes_back);
	g_test_add_func("/stored/every-counter-has-a-number", test_every_counter_has_a_number);
	g_test_add_func("/stored/later-fields", test_fields_of_a_later_release_are_passed_over);
	g_test_add_func("/stored/no-part-is-taken", test_no_part_of_a_message_is_taken);
	g_test_add_func("/stored/thinning", test_thinning_keeps_the_budget_and_the_sums);
	g_test_add_func("/stored/brief-processes", test_thinning_folds_brief_processes);
	g_test_add_func("/stored/packed-history", test_packed_history_holds_its_length);
	return g_test_run();
}
