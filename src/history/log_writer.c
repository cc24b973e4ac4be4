/* SPDX-License-Identifier: MIT */
#include "history/log_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/output.h"
#include "base/safe_path.h"
#include "base/worker.h"
#include "history/log_file.h"
#include "history/thinning.h"

/* A file is dropped and unpacked whole, so it ends at the first of these limits. */
#define FILE_INTERVALS 120
#define FILE_PLAIN_BYTES (16 << 20)
#define FILES_AT_LEAST 8

/* Intervals are thinned so that --log-size lasts this long, but not to less than so many bytes. */
#define LASTING_NS (NS_PER_S * 3600 * 24 * 4)
#define LEAST_BUDGET_BYTES 16000

/* How many intervals may wait for a slow disk. */
#define BACKLOG 64
/* A smaller change of the wall clock's offset may be a delay between reading the two clocks. */
#define CLOCK_STEP_NS (500 * NS_PER_MS)

struct log_job {
	struct snapshot *snapshot;
	int64_t wall_offset_ns;
};

struct written_file {
	uint64_t number;
	uint64_t bytes;
};

struct log_writer {
	struct log_writer_config config;
	struct worker worker;
	int64_t wall_offset_ns; /* of the last job; only the caller uses it */
	uint64_t overtaken; /* intervals that found the backlog full; likewise */

	/* Once it has started, only the worker uses the rest. */
	int directory; /* locked */
	GArray *files; /* of struct written_file, oldest first */
	uint64_t bytes; /* of those */
	uint64_t next_number;
	uint64_t kept_bytes; /* not 0 since the disk was full: the least that the log shrinks to */
	struct thinning thinning;
	uint64_t failures; /* intervals that could not be written */
	int last_failure; /* an errno, or 0 if the last interval was written */

	/* The newest file, while it is open. */
	int fd;
	struct log_header header;
	struct block_writer *block;
	struct outline outline;
};

G_GNUC_PRINTF(3, 4)
static void post(const struct log_writer *writer, const char *topic, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *text = g_strdup_vprintf(format, args);

	va_end(args);
	writer->config.notify(writer->config.context, topic, text);
}

static struct written_file *file_at(const struct log_writer *writer, guint index)
{
	return &g_array_index(writer->files, struct written_file, index);
}

static struct written_file *newest_file(const struct log_writer *writer)
{
	return file_at(writer, writer->files->len - 1);
}

static void remove_file(struct log_writer *writer, guint index)
{
	unlinkat(writer->directory, log_file_name(file_at(writer, index)->number).text, 0);
	writer->bytes -= file_at(writer, index)->bytes;
	g_array_remove_index(writer->files, index);
}

/* These return an errno, or 0. */
static int open_file(struct log_writer *writer)
{
	struct written_file file = { writer->next_number++, 0 };

	writer->fd = openat(writer->directory, log_file_name(file.number).text,
			    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (writer->fd < 0)
		return errno;
	g_array_append_val(writer->files, file);
	writer->block = block_writer_new();
	if (!writer->config.from_trace)
		fsync(writer->directory);
	return 0;
}

static int append(struct log_writer *writer, const GString *bytes, bool sync)
{
	while (writer->bytes + bytes->len > writer->config.max_bytes && writer->files->len > 1)
		remove_file(writer, 0);

	int failure = output_write_all(writer->fd, bytes);

	if (!failure && sync && fdatasync(writer->fd) && errno != EINVAL)
		failure = errno;
	if (failure) {
		/* If this fails too, a reader finds the file cut short. */
		if (ftruncate(writer->fd, (off_t)newest_file(writer)->bytes))
			errno = failure;
		return failure;
	}
	newest_file(writer)->bytes += bytes->len;
	writer->bytes += bytes->len;
	return 0;
}

/* A file without an index is only slower to open. */
static void append_index(struct log_writer *writer)
{
	struct block_writer *block = block_writer_new();
	g_autoptr(GBytes) piece = block_write_outline(block, &writer->outline);
	g_autoptr(GString) bytes = g_string_new(NULL);

	block_writer_free(block);
	if (piece) {
		log_append_record(bytes, LOG_RECORD_INDEX, piece);
		append(writer, bytes, false);
	}
}

static void close_file(struct log_writer *writer, bool with_index)
{
	if (writer->fd < 0)
		return;
	g_clear_pointer(&writer->block, block_writer_free);
	if (!newest_file(writer)->bytes)
		remove_file(writer, writer->files->len - 1);
	else if (with_index)
		append_index(writer);
	close(writer->fd);
	writer->fd = -1;
	outline_clear(&writer->outline);
}

static bool file_is_full(const struct log_writer *writer)
{
	return writer->outline.interval_count == FILE_INTERVALS ||
	       block_writer_plain_bytes(writer->block) >= FILE_PLAIN_BYTES ||
	       newest_file(writer)->bytes >= writer->config.max_bytes / FILES_AT_LEAST;
}

static GBytes *encode(struct log_writer *writer, struct snapshot *snapshot)
{
	double share = (double)(snapshot->end_ns - snapshot->start_ns) / (double)LASTING_NS;

	writer->thinning.budget_bytes = (size_t)CLAMP(share * (double)writer->config.max_bytes,
						      LEAST_BUDGET_BYTES, G_MAXINT);
	return thinning_write(&writer->thinning, writer->block, snapshot);
}

static int write_interval(struct log_writer *writer, const struct log_job *job)
{
	if (writer->outline.interval_count && job->wall_offset_ns != writer->header.wall_offset_ns)
		close_file(writer, true);

	int failure = writer->fd < 0 ? open_file(writer) : 0;

	if (failure)
		return failure;

	g_autoptr(GBytes) piece = encode(writer, job->snapshot);
	g_autoptr(GString) bytes = g_string_new(NULL);

	writer->header.wall_offset_ns = job->wall_offset_ns;
	if (!writer->outline.interval_count)
		log_append_header(bytes, &writer->header);
	if (piece)
		log_append_record(bytes, LOG_RECORD_INTERVAL, piece);
	failure = piece ? append(writer, bytes, !writer->config.from_trace) : EOVERFLOW;
	if (!failure)
		outline_add(&writer->outline, job->snapshot);
	/* The next piece would build on the one that is missing. */
	if (failure || file_is_full(writer))
		close_file(writer, !failure);
	return failure;
}

/*
 * On a full disk the newest intervals take the place of the oldest. If another program takes up
 * whatever is freed, that has to stop, or the log would lose the record of how it began.
 */
static bool make_room(struct log_writer *writer, int failure)
{
	if ((failure != ENOSPC && failure != EDQUOT) || !writer->files->len)
		return false;
	if (!writer->kept_bytes)
		writer->kept_bytes = writer->bytes / 2 + 1;
	if (writer->bytes - file_at(writer, 0)->bytes < writer->kept_bytes)
		return false;
	remove_file(writer, 0);
	post(writer, "log-space", "--log: the disk is full, so %s keeps less than --log-size",
	     writer->config.directory);
	return true;
}

static void run_job(struct log_writer *writer, const struct log_job *job)
{
	int failure;

	do
		failure = write_interval(writer, job);
	while (make_room(writer, failure));
	writer->failures += failure != 0;
	if (writer->kept_bytes)
		writer->kept_bytes = MAX(writer->kept_bytes, writer->bytes / 2);
	if (failure && failure != writer->last_failure)
		post(writer, "log", "--log: cannot write to %s: %s; each interval tries again",
		     writer->config.directory, g_strerror(failure));
	else if (!failure && writer->last_failure)
		post(writer, "log",
		     "--log: writing again; %" PRIu64 " intervals are missing so far",
		     writer->failures);
	writer->last_failure = failure;
}

static void *run(void *context)
{
	struct log_writer *writer = context;

	for (struct log_job *job; (job = worker_take_job(&writer->worker, WORKER_UNLIMITED));) {
		run_job(writer, job);
		snapshot_unref(job->snapshot);
		g_free(job);
		if (writer->config.from_trace)
			worker_reply(&writer->worker, writer, WORKER_UNLIMITED);
	}
	return NULL;
}

static bool open_directory(struct log_writer *writer, GError **error)
{
	g_autofree char *inside = g_strconcat(writer->config.directory, "/", NULL);
	SAFE_PATH_AUTO struct safe_path path = { .directory = -1 };

	if (!safe_path_resolve(&path, inside, SAFE_PATH_MAKE_PARENTS, error))
		return false;
	writer->directory = openat(path.directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (writer->directory < 0)
		return error_set(error, ERROR_FAILED, "%s", g_strerror(errno));
	if (flock(writer->directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return error_set(error, ERROR_FAILED, "another tracetop is logging there");
	if (!faccessat(writer->directory, "metadata", F_OK, 0) ||
	    !faccessat(writer->directory, "kernel/metadata", F_OK, 0))
		return error_set(error, ERROR_FAILED, "it holds a trace; name another folder");
	return true;
}

/* Goes on after the files that are there. The first file is made now, to find out whether it can
 * be.
 */
static bool continue_log(struct log_writer *writer, GError **error)
{
	g_autoptr(GArray) numbers = log_list_files(writer->directory);

	for (guint i = 0; i < numbers->len; i++) {
		struct written_file file = { g_array_index(numbers, uint64_t, i), 0 };
		struct stat status;

		if (!fstatat(writer->directory, log_file_name(file.number).text, &status,
			     AT_SYMLINK_NOFOLLOW))
			file.bytes = status.st_size;
		g_array_append_val(writer->files, file);
		writer->bytes += file.bytes;
		writer->next_number = file.number + 1;
	}

	int failure = open_file(writer);

	return !failure || failure == ENOSPC || failure == EDQUOT ||
	       error_set(error, ERROR_FAILED, "%s", g_strerror(failure));
}

static void writer_free(struct log_writer *writer)
{
	close_file(writer, true);
	if (writer->directory >= 0)
		close(writer->directory);
	g_array_unref(writer->files);
	g_free(writer);
}

struct log_writer *log_writer_open(const struct log_writer_config *config, GError **error)
{
	struct log_writer *writer = g_new(struct log_writer, 1);

	*writer = (struct log_writer){
		.config = *config,
		.directory = -1,
		.files = g_array_new(false, false, sizeof(struct written_file)),
		.next_number = 1,
		.fd = -1,
		.header.run_id = (uint64_t)g_random_int() << 32 | g_random_int(),
	};
	if (!config->max_bytes)
		writer->config.max_bytes = LOG_DEFAULT_BYTES;
	if (open_directory(writer, error) && continue_log(writer, error) &&
	    worker_start(&writer->worker, "tracetop-log", run, writer, error))
		return writer;
	g_prefix_error(error, "cannot log to %s: ", config->directory);
	writer_free(writer);
	return NULL;
}

/* A capture reads the wall clock rarely, and gets a slightly different offset each time. */
static int64_t wall_offset_of(struct log_writer *writer, const struct snapshot *snapshot)
{
	int64_t present_ns =
		writer->config.from_trace ? snapshot->wall_offset_ns : clock_wall_offset_ns();

	if (!writer->wall_offset_ns)
		writer->wall_offset_ns = snapshot->wall_offset_ns;
	if (ABS((__int128)present_ns - writer->wall_offset_ns) > CLOCK_STEP_NS)
		writer->wall_offset_ns = present_ns;
	return writer->wall_offset_ns;
}

void log_writer_add(struct log_writer *writer, struct snapshot *snapshot)
{
	struct log_job *job = g_new(struct log_job, 1);

	*job = (struct log_job){ snapshot_ref(snapshot), wall_offset_of(writer, snapshot) };
	if (worker_send(&writer->worker, job, BACKLOG)) {
		if (writer->config.from_trace)
			worker_await_result(&writer->worker, WORKER_UNLIMITED);
		return;
	}
	snapshot_unref(snapshot);
	g_free(job);
	writer->overtaken++;
	if (!(writer->overtaken & (writer->overtaken - 1)))
		post(writer, "log-backlog",
		     "--log: the disk is too slow; %" PRIu64 " intervals are missing so far",
		     writer->overtaken);
}

bool log_writer_close(struct log_writer *writer, GError **error)
{
	worker_stop(&writer->worker);
	worker_join(&writer->worker, WORKER_UNLIMITED);

	bool whole = !writer->config.from_trace || !writer->failures ||
		     error_set(error, ERROR_FAILED, "%" PRIu64 " intervals are missing from %s",
			       writer->failures, writer->config.directory);

	writer_free(writer);
	return whole;
}
