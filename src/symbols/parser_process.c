/* SPDX-License-Identifier: MIT */
#include "symbols/parser_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/self_spawn.h"
#include "base/limits.h"
#include "symbols/debug_downloads.h"
#include "symbols/parser/sandbox.h"
#include "symbols/process_files.h"

/* Each frame may be in a new binary, which has a debug file, which has a dwz file. */
#define FILE_REQUEST_LIMIT (UNWIND_USER_FRAME_LIMIT * (1 + 2 * DEBUG_LOCATION_COUNT))
#define REAP_TIMEOUT_MS 200
#define DOWNLOAD_PATIENCE_NS (2 * NS_PER_S)
#define NOTICE_LIMIT 16
#define BLAMED_FILE_LIMIT 4096
#define IDLE_NS (5 * NS_PER_S)

/* A storm of hostile binaries gets this many restarts at once, and then one in each period. */
#define RESTART_BURST 8
#define RESTART_PERIOD_NS (10 * NS_PER_S)

/* A parser is replaced when its heap has this size. If it got there quickly, DWARF is paused. */
#define HEAP_LIMIT_BYTES (256 << 20)
#define HEAP_CHECK_PERIOD_NS NS_PER_S
#define QUICK_GROWTH_NS (60 * NS_PER_S)
#define DWARF_PAUSE_NS (600 * NS_PER_S)

enum file_blame {
	BLAME_NONE,
	BLAME_DWARF,
	BLAME_FILE
};

struct parser_process {
	pid_t pid; /* 0 while there is no child */
	int socket;
	struct parser_memory *shared;
	struct parser_answer answer; /* the checked copy */
	struct debug_downloads *downloads;

	struct intmap blamed; /* enum file_blame, by file key */
	GQueue notices;
	uint64_t restarts_paid_ns; /* each failure moves this on by RESTART_PERIOD_NS */
	uint64_t skip_dwarf_until_ns;
	uint64_t started_ns;
	uint64_t checked_ns;
	uint64_t used_ns;
	uint64_t cpu_ns; /* of the present child, as last read */
	uint64_t earlier_cpu_ns;
};

/* What a request is about. */
struct parser_call {
	enum parser_message_type type;
	struct address_space *space;
	const struct raw_stack *raw; /* PARSER_UNWIND */
	const char *build_id; /* PARSER_DESCRIBE */
	uint64_t offset;
	const char *function; /* PARSER_FIND_SITES */
};

static void add_notice(struct parser_process *parser, char *notice)
{
	if (parser->notices.length < NOTICE_LIMIT)
		g_queue_push_tail(&parser->notices, notice);
	else
		g_free(notice);
}

/* ---- The child's life ---- */

/* The seal keeps the child from making tracetop's own accesses fault. Returns an errno value. */
static int share_memory(struct parser_process *parser)
{
	int fd = memfd_create(parser_program_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *shared = MAP_FAILED;

	if (fd < 0)
		return errno;
	if (!ftruncate(fd, sizeof(*parser->shared)) && !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		shared = mmap(NULL, sizeof(*parser->shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			      0);
	if (shared != MAP_FAILED)
		parser->shared = shared;

	bool sent =
		parser->shared &&
		parser_send(parser->socket, &(struct parser_message){ .type = PARSER_SHARE }, fd);
	int failure = sent ? 0 : errno;

	close(fd);
	return failure;
}

/* The wait is bounded, since a parser on a dead file system may outlast even SIGKILL. */
static void stop(struct parser_process *parser)
{
	if (!parser->pid)
		return;
	parser->earlier_cpu_ns = parser_process_cpu_ns(parser);
	parser->cpu_ns = 0;
	close(parser->socket);
	kill(parser->pid, SIGKILL);
	for (int ms = 0; ms < REAP_TIMEOUT_MS && !waitpid(parser->pid, NULL, WNOHANG); ms++)
		g_usleep(1000);
	if (parser->shared)
		munmap(g_steal_pointer(&parser->shared), sizeof(struct parser_memory));
	parser->pid = 0;
}

static void count_failure(struct parser_process *parser)
{
	stop(parser);
	parser->restarts_paid_ns =
		MAX(parser->restarts_paid_ns, clock_now_ns()) + RESTART_PERIOD_NS;
}

static bool start(struct parser_process *parser, uint64_t now_ns)
{
	if (parser->restarts_paid_ns > now_ns + RESTART_BURST * RESTART_PERIOD_NS)
		return false;

	int failure = self_spawn(parser_program_name, SOCK_SEQPACKET, &parser->pid, &parser->socket)
			      ?: share_memory(parser);

	parser->started_ns = parser->checked_ns = now_ns;
	if (!failure)
		return true;
	if (parser->restarts_paid_ns <= now_ns)
		add_notice(parser, g_strdup_printf("showing addresses: cannot start the process "
						   "that reads symbols: %s",
						   limits_strerror(failure)));
	count_failure(parser);
	return false;
}

static uint64_t heap_bytes(pid_t pid)
{
	/* In pages: its size, what is resident, and what of that belongs to files */
	g_autofree char *statm = process_files_read(pid, "statm", NULL);
	char *rest = statm ? strchr(statm, ' ') : NULL;
	uint64_t resident = rest ? g_ascii_strtoull(rest, &rest, 10) : 0;

	return rest ? (resident - g_ascii_strtoull(rest, NULL, 10)) * getpagesize() : 0;
}

/* libdw never frees what it has parsed, and the sandbox's limit on CPU time is for a lifetime. */
static void retire_if_due(struct parser_process *parser, uint64_t now_ns)
{
	if (!parser->pid || now_ns - parser->checked_ns < HEAP_CHECK_PERIOD_NS)
		return;
	parser->checked_ns = now_ns;
	parser_process_cpu_ns(parser);

	bool too_large = heap_bytes(parser->pid) > HEAP_LIMIT_BYTES;

	if (too_large && now_ns - parser->started_ns < QUICK_GROWTH_NS) {
		if (now_ns > parser->skip_dwarf_until_ns)
			add_notice(parser, g_strdup("showing no source lines for ten minutes: the "
						    "debug information takes too much memory"));
		parser->skip_dwarf_until_ns = now_ns + DWARF_PAUSE_NS;
	}
	if (too_large || parser->cpu_ns > SANDBOX_CPU_SECONDS / 2 * NS_PER_S ||
	    (parser->downloads && debug_downloads_came_late(parser->downloads)))
		stop(parser);
}

static void blame(struct parser_process *parser, const struct parser_call *call,
		  const char *failure)
{
	const struct parser_progress *progress = &parser->shared->progress;
	const struct mapping *mapping =
		call->space ? address_space_mapping(call->space, progress->mapping) : NULL;

	if (!mapping || mapping->range.file_key < FILE_KEY_FIRST) {
		add_notice(parser,
			   g_strdup_printf("the process that reads symbols %s; starting another",
					   failure));
		return;
	}

	uint64_t key = mapping->range.file_key;
	bool only_dwarf = progress->in_dwarf && !intmap_get(&parser->blamed, key);

	if (parser->blamed.count == BLAMED_FILE_LIMIT)
		intmap_clear(&parser->blamed, NULL);
	intmap_put(&parser->blamed, key, GINT_TO_POINTER(only_dwarf ? BLAME_DWARF : BLAME_FILE));
	add_notice(parser,
		   g_strdup_printf("showing %s for %s: the process that reads its symbols %s",
				   only_dwarf ? "no source lines" : "addresses", mapping->path,
				   failure));
}

/* ---- Handing over files ---- */

static int open_binary(struct parser_process *parser, const struct address_space *space,
		       struct mapping *mapping, struct parser_message *reply)
{
	int fd = process_files_open_binary(space, mapping);
	enum file_blame blamed =
		GPOINTER_TO_INT(intmap_get(&parser->blamed, mapping->range.file_key));

	if (fd >= 0 && blamed == BLAME_FILE) {
		close(fd);
		fd = -1;
		mapping->range.file_key = FILE_KEY_UNUSABLE;
	}
	reply->file_key = mapping->range.file_key;
	reply->skip_dwarf = blamed == BLAME_DWARF || clock_now_ns() < parser->skip_dwarf_until_ns;
	return fd;
}

static int open_debug_file(struct parser_process *parser, const struct address_space *space,
			   const struct mapping *mapping, const struct parser_message *request)
{
	const char *id = request->build_id;

	if ((*id && strlen(id) < 4) || id[strspn(id, "0123456789abcdef")])
		return -1;
	if (request->location < DEBUG_BY_DEBUGINFOD)
		return process_files_open_debug_file(space, mapping, request->location, id,
						     request->link);
	return parser->downloads && *id ? debug_downloads_open(parser->downloads, id) : -1;
}

static int open_wanted_file(struct parser_process *parser, const struct parser_call *call,
			    const struct parser_message *request, struct parser_message *reply)
{
	struct mapping *mapping = address_space_mapping(call->space, request->mapping);

	if (request->wanted == WANT_BINARY && mapping)
		return open_binary(parser, call->space, mapping, reply);
	if (request->wanted == WANT_DEBUG_FILE && mapping)
		return open_debug_file(parser, call->space, mapping, request);
	if (!call->raw)
		return -1;
	if (request->wanted == WANT_PERF_MAP)
		return process_files_open_perf_map(call->space);
	if (request->wanted == WANT_MEMORY ||
	    (request->wanted == WANT_MEMORY_IF_UNMOVED && process_files_thread_unmoved(call->raw)))
		return process_files_open_memory(call->space, call->raw->tid);
	return -1;
}

static bool hand_over_file(struct parser_process *parser, const struct parser_call *call,
			   const struct parser_message *request)
{
	struct parser_message reply = { .type = PARSER_FILE };
	int fd = call->space ? open_wanted_file(parser, call, request, &reply) : -1;
	bool sent = parser_send(parser->socket, &reply, fd);

	if (fd >= 0)
		close(fd);
	return sent;
}

/* ---- One request ---- */

static void write_stack(struct parser_request *request, const struct raw_stack *raw)
{
	const struct python_stack *python = raw->python;
	uint32_t python_count = python ? MIN(python->count, PYTHON_FRAME_LIMIT) : 0;
	size_t size = MIN(raw->size, sizeof(request->stack));

	request->moment = raw->moment;
	request->is_main_thread = raw->tid == raw->pid;
	request->registers = *raw->registers;
	request->stack_size = size;
	if (size)
		memcpy(request->stack, raw->bytes, size);
	request->python.count = python_count;
	if (python_count) {
		request->python.distance = python->distance;
		memcpy(request->python.frames, python->frames,
		       python_count * sizeof(*python->frames));
	}
}

static void write_request(struct parser_request *request, const struct parser_call *call)
{
	guint count = call->space ? call->space->mappings->len : 0;

	request->now_ns = clock_now_ns();
	request->address_space = call->space ? call->space->id : 0;
	request->mapping_count = count;
	request->offset = call->offset;
	g_strlcpy(request->build_id, call->build_id ?: "", sizeof(request->build_id));
	g_strlcpy(request->function, call->function ?: "", sizeof(request->function));
	for (guint i = 0; i < count; i++) {
		const struct mapping *mapping = address_space_mapping(call->space, i);

		request->mappings[i] = mapping->range;
		/* A file that was mapped after the stack was taken says nothing about it. */
		if (call->raw && mapping->path && mapping->mapped_then &&
		    mapping->seen_ns > call->raw->time_ns)
			request->mappings[i].end = mapping->range.start;
	}
	if (call->raw)
		write_stack(request, call->raw);
}

static bool copy_sites(struct parser_answer *copy, const struct parser_answer *answer)
{
	const struct answer_summary *summary = &copy->summary;

	if (summary->site_count > G_N_ELEMENTS(copy->sites))
		return false;
	memcpy(copy->sites, answer->sites, summary->site_count * sizeof(*copy->sites));
	for (uint32_t i = 0; i < summary->site_count; i++)
		if (copy->sites[i].name >= summary->text_size)
			return false;
	return MAX(summary->libraries, summary->library_folders) < summary->text_size;
}

/* The child can still write to its answer, so this checks a copy. */
static bool copy_answer(struct parser_answer *copy, const struct parser_answer *answer)
{
	const struct answer_summary *summary = &copy->summary;

	copy->summary = answer->summary;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (summary->frame_count > G_N_ELEMENTS(copy->frames) || !summary->text_size ||
	    summary->text_size > sizeof(copy->text))
		return false;
	memcpy(copy->frames, answer->frames, summary->frame_count * sizeof(*copy->frames));
	memcpy(copy->text, answer->text, summary->text_size);
	copy->text[summary->text_size - 1] = '\0';
	for (uint32_t i = 0; i < summary->frame_count; i++) {
		const struct parser_frame *frame = &copy->frames[i];

		if (frame->function >= summary->text_size || frame->file >= summary->text_size ||
		    frame->kind > CODE_PYTHON || frame->kind == CODE_KERNEL)
			return false;
	}
	return copy_sites(copy, answer);
}

/* Returns what went wrong with the parser, or NULL. */
static const char *exchange(struct parser_process *parser, const struct parser_call *call)
{
	struct pollfd readable = { .fd = parser->socket, .events = POLLIN };
	struct parser_message message = { .type = call->type };
	int64_t left_ns = PARSER_TIMEOUT_SECONDS * NS_PER_S;
	int file_requests = 0;

	parser->shared->progress.mapping = NO_MAPPING;
	write_request(&parser->shared->request, call);
	if (!parser_send(parser->socket, &message, -1))
		return "has ended";
	/* Only the waits count towards the timeout, and not a download between them. */
	while (left_ns > 0) {
		uint64_t start_ns = clock_now_ns();
		int ready = poll(&readable, 1, (int)(left_ns / NS_PER_MS) + 1);

		left_ns -= (int64_t)(clock_now_ns() - start_ns);
		if (ready <= 0)
			continue;
		if (!parser_receive(parser->socket, &message, NULL))
			return "has ended";
		if (message.type == PARSER_DONE &&
		    copy_answer(&parser->answer, &parser->shared->answer))
			return NULL;
		if (message.type != PARSER_NEED_FILE || file_requests++ == FILE_REQUEST_LIMIT)
			return "broke the protocol";
		if (!hand_over_file(parser, call, &message))
			return "has ended";
	}
	return "took over " G_STRINGIFY(PARSER_TIMEOUT_SECONDS) " s";
}

/* After a failure, a new parser tries once more without the file that took the blame. */
static const struct parser_answer *request(struct parser_process *parser,
					   const struct parser_call *call)
{
	parser->used_ns = clock_now_ns();
	retire_if_due(parser, parser->used_ns);
	for (int attempt = 0; attempt < 2 && (parser->pid || start(parser, clock_now_ns()));
	     attempt++) {
		const char *failure = exchange(parser, call);

		if (!failure)
			return &parser->answer;
		blame(parser, call, failure);
		count_failure(parser);
	}
	return NULL;
}

const struct parser_answer *parser_process_unwind(struct parser_process *parser,
						  struct address_space *space,
						  const struct raw_stack *raw)
{
	return request(parser,
		       &(struct parser_call){ .type = PARSER_UNWIND, .space = space, .raw = raw });
}

const struct parser_answer *parser_process_describe(struct parser_process *parser, const char *path,
						    const char *build_id, uint64_t offset)
{
	g_autoptr(GArray) mappings = g_array_new(false, false, sizeof(struct mapping));
	struct mapping file = { .range.kind = MAPPING_FILE, .path = (char *)path };
	struct address_space space = { .mappings = g_array_append_val(mappings, file) };

	return request(parser, &(struct parser_call){ .type = PARSER_DESCRIBE,
						      .space = &space,
						      .build_id = build_id,
						      .offset = offset });
}

const struct parser_answer *parser_process_find_sites(struct parser_process *parser,
						      const struct address_space *space,
						      const struct mapping *mapping,
						      const char *function)
{
	g_autoptr(GArray) mappings = g_array_new(false, false, sizeof(struct mapping));
	struct address_space only = *space;

	only.mappings = g_array_append_vals(mappings, mapping, 1);

	const struct parser_answer *answer = request(
		parser, &(struct parser_call){
				.type = PARSER_FIND_SITES, .space = &only, .function = function });

	return address_space_mapping(&only, 0)->range.file_key == mapping->range.file_key ? answer
											  : NULL;
}

void parser_process_expire(struct parser_process *parser)
{
	uint64_t now_ns = clock_now_ns();

	retire_if_due(parser, now_ns);
	if (parser->pid && now_ns - parser->used_ns > IDLE_NS)
		request(parser, &(struct parser_call){ .type = PARSER_EXPIRE });
}

/* ---- The owner's other calls ---- */

struct parser_process *parser_process_new(enum download_policy downloads)
{
	struct parser_process *parser = g_new0(struct parser_process, 1);

	if (downloads == DOWNLOAD_NEVER)
		return parser;
	parser->downloads = debug_downloads_new(
		downloads == DOWNLOAD_AND_WAIT ? UINT64_MAX : DOWNLOAD_PATIENCE_NS);
	/* Only a program that has a dynamic loader is told its address. */
	if (!parser->downloads && !getauxval(AT_BASE))
		add_notice(
			parser,
			g_strdup(
				"downloading no symbols: a static tracetop cannot load libdebuginfod"));
	else if (!parser->downloads)
		add_notice(parser,
			   g_strdup("downloading no symbols: libdebuginfod is not installed"));
	else if (!*(g_getenv("DEBUGINFOD_URLS") ?: ""))
		add_notice(parser,
			   g_strdup("downloading no symbols: DEBUGINFOD_URLS names no server"));
	return parser;
}

void parser_process_free(struct parser_process *parser)
{
	stop(parser);
	debug_downloads_free(parser->downloads);
	intmap_clear(&parser->blamed, NULL);
	g_queue_clear_full(&parser->notices, g_free);
	g_free(parser);
}

char *parser_process_next_notice(struct parser_process *parser)
{
	return g_queue_pop_head(&parser->notices);
}

uint64_t parser_process_cpu_ns(struct parser_process *parser)
{
	if (parser->pid)
		clock_process_cpu_ns(parser->pid, &parser->cpu_ns);
	return parser->earlier_cpu_ns + parser->cpu_ns;
}

pid_t parser_process_pid(const struct parser_process *parser)
{
	return parser->pid;
}
