/* SPDX-License-Identifier: MIT */
#include "history/log_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/compare.h"

#define MAGIC "ttoplog\n"
#define SUFFIX ".ttlog"
#define NAME_DIGITS 10
#define PIECE_LIMIT (128 << 20)

/* These are the bytes on disk, so their numbers are little-endian. */
struct stored_header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version;
	uint32_t checksum; /* of what follows */
	uint64_t run_id;
	uint64_t wall_offset_ns;
};

struct stored_record {
	uint32_t checksum; /* of what follows, and of the piece */
	uint32_t kind;
	uint32_t size;
};

struct log_file_name log_file_name(uint64_t number)
{
	struct log_file_name name;

	g_snprintf(name.text, sizeof(name.text), "%0*" PRIu64 SUFFIX, NAME_DIGITS, number);
	return name;
}

static int rising(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return COMPARE(x, y);
}

GArray *log_list_files(int directory)
{
	GArray *numbers = g_array_new(false, false, sizeof(uint64_t));
	int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		uint64_t number = g_ascii_strtoull(entry->d_name, NULL, 10);

		if (number && number < INT64_MAX &&
		    !strcmp(entry->d_name, log_file_name(number).text))
			g_array_append_val(numbers, number);
	}
	if (listing)
		closedir(listing);
	else if (fd >= 0)
		close(fd);
	g_array_sort(numbers, rising);
	return numbers;
}

bool log_is_at(const char *path)
{
	int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0)
		return false;

	g_autoptr(GArray) numbers = log_list_files(directory);

	close(directory);
	return numbers->len;
}

static uint32_t header_checksum(const struct stored_header *header)
{
	size_t start = offsetof(struct stored_header, run_id);

	return GUINT32_TO_LE(crc32(0, (const Bytef *)header + start, sizeof(*header) - start));
}

static uint32_t record_checksum(const struct stored_record *record, const void *piece)
{
	size_t start = offsetof(struct stored_record, kind);

	return GUINT32_TO_LE(crc32(crc32(0, (const Bytef *)record + start, sizeof(*record) - start),
				   piece, GUINT32_FROM_LE(record->size)));
}

void log_append_header(GString *out, const struct log_header *header)
{
	struct stored_header stored = { .version = GUINT32_TO_LE(LOG_FORMAT_VERSION),
					.run_id = GUINT64_TO_LE(header->run_id),
					.wall_offset_ns = GUINT64_TO_LE(header->wall_offset_ns) };

	memcpy(stored.magic, MAGIC, sizeof(stored.magic));
	stored.checksum = header_checksum(&stored);
	g_string_append_len(out, (const char *)&stored, sizeof(stored));
}

void log_append_record(GString *out, enum log_record_kind kind, GBytes *piece)
{
	size_t size;
	const char *bytes = g_bytes_get_data(piece, &size);
	struct stored_record record = { 0, GUINT32_TO_LE(kind), GUINT32_TO_LE(size) };

	record.checksum = record_checksum(&record, bytes);
	g_string_append_len(out, (const char *)&record, sizeof(record));
	g_string_append_len(out, bytes, (gssize)size);
	/* So that the index can be found from the end of the file. */
	if (kind == LOG_RECORD_INDEX)
		g_string_append_len(out, (const char *)&record.size, sizeof(record.size));
}

static enum log_read_result read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	ssize_t count = pread(fd, bytes, size, (off_t)offset);

	if (count < 0)
		return LOG_DAMAGED;
	return (size_t)count == size ? LOG_READ : count ? LOG_CUT_SHORT : LOG_END;
}

static uint64_t size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !S_ISREG(status.st_mode) ? 0 : status.st_size;
}

static enum log_read_result read_header(int fd, struct log_header *header, GError **error)
{
	struct stored_header stored = { 0 };
	enum log_read_result result =
		size_of(fd) ? read_at(fd, 0, &stored, sizeof(stored)) : LOG_END;
	bool has_magic = !memcmp(stored.magic, MAGIC, sizeof(stored.magic));
	uint32_t version = GUINT32_FROM_LE(stored.version);

	if (result == LOG_END || result == LOG_CUT_SHORT)
		return result;
	if (result == LOG_DAMAGED)
		(void)error_set(error, ERROR_FAILED, "%s", g_strerror(errno));
	else if (has_magic && version > LOG_FORMAT_VERSION)
		(void)error_set(error, ERROR_UNSUPPORTED,
				"it has format %u, and this tracetop reads up to %u", version,
				LOG_FORMAT_VERSION);
	else if (!has_magic || !version || stored.checksum != header_checksum(&stored))
		(void)error_set(error, ERROR_FAILED, "its header is damaged");
	else {
		*header = (struct log_header){ GUINT64_FROM_LE(stored.run_id),
					       (int64_t)GUINT64_FROM_LE(stored.wall_offset_ns) };
		return LOG_READ;
	}
	return LOG_DAMAGED;
}

enum log_read_result log_file_open(int directory, uint64_t number, struct log_file **file,
				   GError **error)
{
	/* O_NONBLOCK, in case it is a FIFO. */
	struct log_file opened = { .fd = openat(directory, log_file_name(number).text,
						O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
				   .number = number,
				   .offset = sizeof(struct stored_header) };

	if (opened.fd < 0) {
		(void)error_set(error, ERROR_FAILED, "%s", g_strerror(errno));
		return LOG_DAMAGED;
	}

	enum log_read_result result = read_header(opened.fd, &opened.header, error);

	if (result == LOG_READ)
		*file = g_memdup2(&opened, sizeof(opened));
	else
		close(opened.fd);
	return result;
}

void log_file_close(struct log_file *file)
{
	g_clear_pointer(&file->block, block_reader_free);
	close(file->fd);
	g_free(file);
}

/* The caller frees `piece`, whatever the result. */
static enum log_read_result read_record(int fd, uint64_t offset, enum log_record_kind *kind,
					void **piece, uint32_t *size)
{
	struct stored_record record;
	enum log_read_result result = read_at(fd, offset, &record, sizeof(record));

	if (result != LOG_READ)
		return result;
	*kind = GUINT32_FROM_LE(record.kind);
	*size = GUINT32_FROM_LE(record.size);
	if (!*size || *size > PIECE_LIMIT)
		return LOG_DAMAGED;
	if (offset + sizeof(record) + *size > size_of(fd))
		return LOG_CUT_SHORT;
	*piece = g_malloc(*size);
	return read_at(fd, offset + sizeof(record), *piece, *size) == LOG_READ &&
			       record.checksum == record_checksum(&record, *piece)
		       ? LOG_READ
		       : LOG_DAMAGED;
}

bool log_file_read_index(const struct log_file *file, const struct rebase *rebase,
			 struct outline *outline)
{
	uint64_t end = size_of(file->fd);
	g_autofree void *piece = NULL;
	enum log_record_kind kind;
	uint32_t size;

	if (end < sizeof(size) ||
	    read_at(file->fd, end - sizeof(size), &size, sizeof(size)) != LOG_READ)
		return false;

	uint64_t length = sizeof(struct stored_record) + GUINT32_FROM_LE(size) + sizeof(size);

	if (length > end || read_record(file->fd, end - length, &kind, &piece, &size) != LOG_READ ||
	    kind != LOG_RECORD_INDEX)
		return false;

	struct block_reader *block = block_reader_new(rebase);
	bool valid = block_reader_add(block, piece, size) && block_read_outline(block, 0, outline);

	block_reader_free(block);
	return valid;
}

void log_file_begin(struct log_file *file, const struct rebase *rebase)
{
	file->block = block_reader_new(rebase);
}

enum log_read_result log_file_read_next(struct log_file *file)
{
	for (;;) {
		g_autofree void *piece = NULL;
		enum log_record_kind kind;
		uint32_t size;
		enum log_read_result result =
			read_record(file->fd, file->offset, &kind, &piece, &size);

		if (result != LOG_READ || kind == LOG_RECORD_INDEX)
			return result == LOG_READ ? LOG_END : result;
		file->offset += sizeof(struct stored_record) + size;
		/* Any other kind is a later release's. */
		if (kind == LOG_RECORD_INTERVAL)
			return block_reader_add(file->block, piece, size) ? LOG_READ : LOG_DAMAGED;
	}
}
