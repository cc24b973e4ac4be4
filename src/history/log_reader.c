/* SPDX-License-Identifier: MIT */
#include "history/log_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/clock.h"
#include "history/log_file.h"
#include "history/log_findings.h"
#include "history/stored_type.h"

#define NAMED_FILE_LIMIT 20

/* Where an interval is. */
struct log_place {
	struct interval_times times;
	uint64_t file;
	uint32_t index;
	struct rebase rebase;
};

struct log_reader {
	struct log_reader_config config;
	int directory;
	int64_t wall_offset_ns; /* the least of any file, so that no time comes out negative */
	struct time_extent part; /* that --from and --to choose */

	/* Only log_reader_refresh() uses these. */
	uint64_t next_file;
	uint64_t run_id;
	struct rebase rebase; /* of the newest file */
	struct log_file *growing; /* the newest file, if it has no index yet */

	pthread_mutex_t lock; /* guards the rest */
	GArray *places;
	uint64_t first; /* the sequence of the first of those */
	struct log_findings *findings;
	struct finding_log *finding_log;
	GHashTable *named_files; /* those with a notice */
};

/* With the lock held. */
G_GNUC_PRINTF(3, 4)
static void name_damage(struct log_reader *reader, uint64_t file, const char *format, ...)
{
	guint count = g_hash_table_size(reader->named_files) + 1;
	va_list args;

	if (!g_hash_table_add(reader->named_files, GSIZE_TO_POINTER(file)))
		return;
	va_start(args, format);

	g_autofree char *what = g_strdup_vprintf(format, args);

	va_end(args);

	g_autofree char *topic = g_strdup_printf("log %u", MIN(count, NAMED_FILE_LIMIT + 1));
	g_autofree char *text =
		count > NAMED_FILE_LIMIT
			? g_strdup_printf("%s: more files are damaged", reader->config.directory)
			: g_strdup_printf("%s/%s: %s", reader->config.directory,
					  log_file_name(file).text, what);

	if (count <= NAMED_FILE_LIMIT + 1)
		reader->config.notify(reader->config.context, topic, text);
}

static void name_lost_intervals(struct log_reader *reader, uint64_t file, uint32_t intact)
{
	name_damage(reader, file, "skipped what is damaged, after its first %u interval%s", intact,
		    intact == 1 ? "" : "s");
}

static struct log_place *place_at(const struct log_reader *reader, guint index)
{
	return &g_array_index(reader->places, struct log_place, index);
}

static bool is_chosen(const struct log_reader *reader, const struct interval_times *times)
{
	return times->end_ns > reader->part.start_ns && times->start_ns < reader->part.end_ns;
}

/* `index` is the place in its file of the outline's first interval. */
static void add_outline(struct log_reader *reader, uint64_t file, uint32_t index,
			const struct outline *outline)
{
	for (uint32_t i = 0; i < outline->interval_count; i++) {
		struct log_place place = { outline->intervals[i], file, index + i, reader->rebase };

		if (is_chosen(reader, &place.times))
			g_array_append_val(reader->places, place);
	}
	for (uint32_t i = 0; i < outline->finding_count; i++)
		log_findings_add(reader->findings, &outline->findings[i], file);
}

/* Reads on in the file that has no index. If `is_last` is false, nothing more will come. */
static void read_growing(struct log_reader *reader, bool is_last)
{
	struct log_file *file = reader->growing;
	enum log_read_result result;
	uint32_t index;

	do {
		struct outline outline = { 0 };

		index = block_reader_count(file->block);
		result = log_file_read_next(file);
		if (result == LOG_READ && (!block_read_outline(file->block, index, &outline) ||
					   outline.interval_count != 1))
			result = LOG_DAMAGED;
		if (result == LOG_READ)
			add_outline(reader, file->number, index, &outline);
		outline_clear(&outline);
	} while (result == LOG_READ);
	if (result == LOG_DAMAGED || (result == LOG_CUT_SHORT && !is_last))
		name_lost_intervals(reader, file->number, index);
	if (result == LOG_DAMAGED || !is_last)
		g_clear_pointer(&reader->growing, log_file_close);
}

static void read_file(struct log_reader *reader, uint64_t number, bool is_last)
{
	g_autoptr(GError) error = NULL;
	struct outline outline = { 0 };
	struct log_file *file = NULL;
	enum log_read_result result = log_file_open(reader->directory, number, &file, &error);

	/* The writer makes a file before it has an interval for it. */
	if (result != LOG_READ && result != LOG_DAMAGED && is_last)
		return;
	reader->next_file = number + 1;
	if (result == LOG_DAMAGED || result == LOG_CUT_SHORT)
		name_damage(reader, number, "skipped: %s",
			    error ? error->message : "it is cut short");
	if (!file)
		return;
	reader->rebase.run += reader->rebase.keys_by_name && file->header.run_id != reader->run_id;
	reader->rebase.keys_by_name = true;
	reader->rebase.shift_ns =
		(int64_t)((uint64_t)file->header.wall_offset_ns - (uint64_t)reader->wall_offset_ns);
	reader->run_id = file->header.run_id;
	if (log_file_read_index(file, &reader->rebase, &outline)) {
		add_outline(reader, number, 0, &outline);
		log_file_close(file);
	} else {
		log_file_begin(file, &reader->rebase);
		reader->growing = file;
		read_growing(reader, is_last);
	}
	outline_clear(&outline);
}

static void read_files(struct log_reader *reader, const GArray *numbers)
{
	uint64_t oldest = numbers->len ? g_array_index(numbers, uint64_t, 0) : 0;
	uint64_t newest = numbers->len ? g_array_index(numbers, uint64_t, numbers->len - 1) : 0;
	guint dropped = 0;

	if (reader->growing)
		read_growing(reader, reader->growing->number >= newest);
	for (guint i = 0; i < numbers->len; i++) {
		uint64_t number = g_array_index(numbers, uint64_t, i);

		if (number >= reader->next_file)
			read_file(reader, number, number == newest);
	}
	while (dropped < reader->places->len && place_at(reader, dropped)->file < oldest)
		dropped++;
	if (dropped)
		g_array_remove_range(reader->places, 0, dropped);
	reader->first += dropped;
	log_findings_drop_before(reader->findings, oldest);
}

static struct log_extent extent_of(const struct log_reader *reader)
{
	struct log_extent extent = { reader->first,
				     reader->first + reader->places->len,
				     { .wall_offset_ns = reader->wall_offset_ns } };

	if (reader->places->len) {
		extent.times.start_ns = place_at(reader, 0)->times.start_ns;
		extent.times.end_ns = place_at(reader, reader->places->len - 1)->times.end_ns;
	}
	return extent;
}

static void list_findings(struct log_reader *reader)
{
	finding_log_unref(reader->finding_log);
	reader->finding_log =
		log_findings_list(reader->findings, &reader->part, extent_of(reader).times.end_ns);
}

bool log_reader_refresh(struct log_reader *reader)
{
	g_autoptr(GArray) numbers = log_list_files(reader->directory);

	pthread_mutex_lock(&reader->lock);

	struct log_extent before = extent_of(reader);

	read_files(reader, numbers);

	bool changed = before.first != reader->first || before.end != extent_of(reader).end;

	if (changed)
		list_findings(reader);
	pthread_mutex_unlock(&reader->lock);
	return changed;
}

static int64_t least_wall_offset(int directory, const GArray *numbers)
{
	int64_t least_ns = INT64_MAX;

	for (guint i = 0; i < numbers->len; i++) {
		struct log_file *file = NULL;

		if (log_file_open(directory, g_array_index(numbers, uint64_t, i), &file, NULL) ==
		    LOG_READ) {
			least_ns = MIN(least_ns, file->header.wall_offset_ns);
			log_file_close(file);
		}
	}
	return least_ns == INT64_MAX ? clock_wall_offset_ns() : least_ns;
}

static bool choose_part(struct log_reader *reader, GError **error)
{
	struct time_extent whole = extent_of(reader).times;
	guint count = reader->places->len, kept = 0;

	reader->part = whole;
	if (!time_spec_choose_part(&reader->config.from, &reader->config.to, &reader->part, error))
		return false;
	for (guint i = 0; i < count; i++)
		if (is_chosen(reader, &place_at(reader, i)->times))
			*place_at(reader, kept++) = *place_at(reader, i);
	g_array_set_size(reader->places, kept);
	return kept || !count ||
	       error_set(error, ERROR_FAILED, "%s has nothing in that time; it covers %s to %s",
			 reader->config.directory, time_extent_text(&whole, whole.start_ns).text,
			 time_extent_text(&whole, whole.end_ns).text);
}

struct log_reader *log_reader_open(const struct log_reader_config *config, GError **error)
{
	int directory = open(config->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0) {
		(void)error_set(error, ERROR_FAILED, "cannot read %s: %s", config->directory,
				g_strerror(errno));
		return NULL;
	}

	g_autoptr(GArray) numbers = log_list_files(directory);
	struct log_reader *reader = g_new(struct log_reader, 1);

	*reader = (struct log_reader){
		.config = *config,
		.directory = directory,
		.wall_offset_ns = least_wall_offset(directory, numbers),
		.part.end_ns = UINT64_MAX,
		.places = g_array_new(false, false, sizeof(struct log_place)),
		.findings = log_findings_new(),
		.named_files = g_hash_table_new(NULL, NULL),
	};
	pthread_mutex_init(&reader->lock, NULL);
	read_files(reader, numbers);
	if (choose_part(reader, error))
		list_findings(reader);
	else
		g_clear_pointer(&reader, log_reader_close);
	return reader;
}

void log_reader_close(struct log_reader *reader)
{
	g_clear_pointer(&reader->growing, log_file_close);
	close(reader->directory);
	pthread_mutex_destroy(&reader->lock);
	g_array_unref(reader->places);
	log_findings_free(reader->findings);
	finding_log_unref(reader->finding_log);
	g_hash_table_unref(reader->named_files);
	g_free(reader);
}

struct log_extent log_reader_extent(struct log_reader *reader)
{
	pthread_mutex_lock(&reader->lock);

	struct log_extent extent = extent_of(reader);

	pthread_mutex_unlock(&reader->lock);
	return extent;
}

/* No binary search: after the clock has been set back, the times are out of order. */
bool log_reader_find(struct log_reader *reader, uint64_t time_ns, uint64_t *sequence)
{
	uint64_t least_ns = UINT64_MAX;

	pthread_mutex_lock(&reader->lock);
	*sequence = reader->first;
	for (guint i = reader->places->len; i-- && least_ns;) {
		const struct interval_times *times = &place_at(reader, i)->times;
		uint64_t distance_ns = time_ns <= times->start_ns
					       ? times->start_ns - time_ns + 1
					       : time_ns - MIN(time_ns, times->end_ns);

		if (distance_ns < least_ns) {
			least_ns = distance_ns;
			*sequence = reader->first + i;
		}
	}
	pthread_mutex_unlock(&reader->lock);
	return least_ns <= 1;
}

struct finding_log *log_reader_findings(struct log_reader *reader)
{
	pthread_mutex_lock(&reader->lock);

	struct finding_log *log = finding_log_ref(reader->finding_log);

	pthread_mutex_unlock(&reader->lock);
	return log;
}

void log_cursor_clear(struct log_cursor *cursor)
{
	g_clear_pointer(&cursor->file, log_file_close);
	cursor->damaged = false;
}

static struct snapshot *read_place(const struct log_reader *reader, struct log_cursor *cursor,
				   const struct log_place *place, GError **error)
{
	if (!cursor->file || cursor->file->number != place->file) {
		log_cursor_clear(cursor);
		if (log_file_open(reader->directory, place->file, &cursor->file, error) != LOG_READ)
			return NULL;
		log_file_begin(cursor->file, &place->rebase);
	}
	while (block_reader_count(cursor->file->block) <= place->index) {
		cursor->damaged = cursor->damaged || log_file_read_next(cursor->file) != LOG_READ;
		if (cursor->damaged)
			return NULL;
	}
	return block_read_snapshot(cursor->file->block, place->index);
}

static struct snapshot *placeholder_for(struct log_reader *reader, const struct log_cursor *cursor,
					const struct log_place *place, const GError *error)
{
	struct snapshot *snapshot = g_atomic_rc_box_new0(struct snapshot);

	snapshot->start_ns = place->times.start_ns;
	snapshot->end_ns = place->times.end_ns;
	snapshot->bytes = sizeof(*snapshot);
	pthread_mutex_lock(&reader->lock);
	if (cursor->file)
		name_lost_intervals(reader, place->file,
				    MIN(block_reader_count(cursor->file->block), place->index));
	else
		name_damage(reader, place->file, "skipped: %s",
			    error ? error->message : "it is cut short");
	pthread_mutex_unlock(&reader->lock);
	return snapshot;
}

struct snapshot *log_reader_load(struct log_reader *reader, struct log_cursor *cursor,
				 uint64_t sequence)
{
	g_autoptr(GError) error = NULL;
	struct log_place place = { 0 };

	pthread_mutex_lock(&reader->lock);
	if (sequence >= reader->first && sequence - reader->first < reader->places->len)
		place = *place_at(reader, sequence - reader->first);
	pthread_mutex_unlock(&reader->lock);
	if (!place.file)
		return NULL;

	struct snapshot *snapshot = read_place(reader, cursor, &place, &error);

	if (!snapshot)
		snapshot = placeholder_for(reader, cursor, &place, error);
	snapshot->sequence = sequence;
	snapshot->wall_offset_ns = reader->wall_offset_ns;
	return snapshot;
}
