/* SPDX-License-Identifier: MIT */
#include "ingest/ust/ust_session.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <lttng/lttng.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "ingest/ust/ust_daemon.h"
#include "ingest/ust/ust_reader.h"

#define TMPFS "/dev/shm"
#define TRIES 5
#define CLEARING_MS 300 /* for the daemon to remove its own files */
#define PACKET_COUNT 8
#define SMALLEST_RING (UINT64_C(64) << 10)
#define LARGEST_RING (UINT64_C(1) << 30)
/* By default one user's rings share DEFAULT_TOTAL, and each is between the next two sizes. */
#define DEFAULT_TOTAL (UINT64_C(64) << 20)
#define DEFAULT_MIN (UINT64_C(1) << 20)
#define DEFAULT_MAX (UINT64_C(16) << 20)

static bool check(int result, const char *action, GError **error)
{
	return result >= 0 || error_set(error, ERROR_FAILED, "LTTng cannot %s: %s", action,
					lttng_strerror(result));
}

static char *name_prefix(void)
{
	return g_strdup_printf("tracetop-%u-", geteuid());
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
			int kind G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
	(void)remove(path);
	return 0;
}

static void remove_folder(const char *folder)
{
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* LTTng's consumer daemon dies if it closes a ring that a program has truncated. */
static int extend_ring(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	if (kind != FTW_F || !S_ISREG(status->st_mode) ||
	    !g_str_has_prefix(path + place->base, UST_CHANNEL "_"))
		return 0;
	/* The rest is a hole, and costs nothing. */
	return truncate(path, 2 * LARGEST_RING);
}

/*
 * After destroying a session the daemon answers nobody until the rings' folder has gone, yet it
 * removes that folder only if it created it and finds it empty. So tracetop must not create the
 * folder, and must remove what the daemon leaves.
 */
static void destroy(const char *name, const char *folder)
{
	g_autofree char *rings = g_build_filename(folder, UST_RINGS_FOLDER, NULL);

	nftw(rings, extend_ring, 8, FTW_PHYS | FTW_MOUNT);
	if (ust_daemon_alive() && !lttng_destroy_session(name))
		for (int i = 0; i < CLEARING_MS && !access(rings, F_OK); i++)
			g_usleep(1000);
	remove_folder(rings);
}

static bool place_rings(const struct ust_session *session, GError **error)
{
	g_autofree char *rings = g_build_filename(session->folder, UST_RINGS_FOLDER, NULL);

	return check(lttng_set_session_shm_path(session->name, rings), "place its rings", error);
}

/* Fails unless it is a private folder of this user's that no living tracetop holds. */
static int lock_folder(const char *folder)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || (!flock(fd, LOCK_EX | LOCK_NB) && !fstat(fd, &status) && status.st_nlink &&
		       status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO))))
		return fd;
	close(fd);
	return -1;
}

static bool is_our_name(const char *name, const char *prefix)
{
	return g_str_has_prefix(name, prefix) &&
	       g_regex_match_simple("^[0-9]+-[A-Za-z0-9]{6}$", name + strlen(prefix), 0, 0);
}

bool ust_session_remove_stale(void)
{
	g_autoptr(GDir) tmpfs = g_dir_open(TMPFS, 0, NULL);
	g_autofree char *prefix = name_prefix();
	bool found = false;

	for (const char *name; tmpfs && (name = g_dir_read_name(tmpfs));) {
		g_autofree char *folder =
			is_our_name(name, prefix) ? g_build_filename(TMPFS, name, NULL) : NULL;
		int lock = folder ? lock_folder(folder) : -1;

		if (lock < 0)
			continue;
		destroy(name, folder);
		remove_folder(folder);
		close(lock);
		found = true;
	}
	return found;
}

/* Destroys sessions whose folder was removed by hand, or by a run that used another daemon. */
static void destroy_orphans(void)
{
	g_auto(GStrv) sessions = ust_daemon_sessions();
	g_autofree char *prefix = name_prefix();

	for (char **name = sessions; name && *name; name++) {
		g_autofree char *folder = g_build_filename(TMPFS, *name, NULL);

		if (is_our_name(*name, prefix) && access(folder, F_OK) &&
		    kill(strtol(*name + strlen(prefix), NULL, 10), 0) && errno == ESRCH)
			lttng_destroy_session(*name);
	}
}

static bool make_folder(struct ust_session *session, GError **error)
{
	g_autofree char *prefix = name_prefix();

	/* Another run may remove the folder as stale before it is locked. */
	for (int i = 0; i < TRIES; i++) {
		g_autofree char *folder = g_strdup_printf(TMPFS "/%s%d-XXXXXX", prefix, getpid());

		if (!mkdtemp(folder))
			break;
		if ((session->lock = lock_folder(folder)) >= 0) {
			session->folder = g_steal_pointer(&folder);
			session->name = session->folder + sizeof(TMPFS);
			return true;
		}
		rmdir(folder);
	}
	return error_set(error, ERROR_FAILED, "cannot make a folder for UST rings in " TMPFS ": %s",
			 g_strerror(errno));
}

/* In snapshot mode LTTng's consumer leaves the rings alone, so tracetop can read them. */
static bool create(struct ust_session *session, GError **error)
{
	struct lttng_session_descriptor *descriptor;
	enum lttng_error_code result;

	if (!ust_daemon_ensure(&session->new_daemon, error))
		return false;
	descriptor = lttng_session_descriptor_snapshot_create(session->name);
#ifdef HAVE_LTTNG_SESSION_DESCRIPTOR_SET_TRACE_FORMAT
	lttng_session_descriptor_set_trace_format(descriptor, LTTNG_TRACE_FORMAT_CTF_1_8);
#endif
	result = lttng_create_session_ext(descriptor);
	lttng_session_descriptor_destroy(descriptor);
	session->exists = result == LTTNG_OK;
	return check(session->exists ? 0 : -(int)result, "create a tracing session", error);
}

/* Another tracetop may be starting or stopping the daemon at this very moment. */
static bool create_with_retries(struct ust_session *session, GError **error)
{
	for (int i = 1; i < TRIES; i++) {
		if (create(session, NULL))
			return true;
		g_usleep(50000UL * i);
	}
	return create(session, error);
}

struct ust_session *ust_session_new(GError **error)
{
	struct lttng_domain domain = { .type = LTTNG_DOMAIN_UST, .buf_type = LTTNG_BUFFER_PER_UID };
	struct ust_session *session = g_new0(struct ust_session, 1);

	if (!make_folder(session, error) || !create_with_retries(session, error) ||
	    !place_rings(session, error)) {
		ust_session_free(session);
		return NULL;
	}
	session->handle = lttng_create_handle(session->name, &domain);
	destroy_orphans();
	return session;
}

void ust_session_free(struct ust_session *session)
{
	lttng_destroy_handle(session->handle);
	if (session->exists)
		destroy(session->name, session->folder);
	if (session->folder) {
		remove_folder(session->folder);
		close(session->lock);
	}
	g_free(session->folder);
	g_free(session);
}

/* On a full tmpfs every call succeeds and no ring appears, so the room is checked here. */
static bool choose_size(const struct ust_session *session, uint64_t *bytes, GError **error)
{
	uint64_t cpus = MAX(sysconf(_SC_NPROCESSORS_CONF), 1), room = UINT64_MAX, wanted = *bytes;
	struct statvfs tmpfs;

	if (!statvfs(session->folder, &tmpfs) && tmpfs.f_blocks)
		room = (uint64_t)tmpfs.f_bavail * tmpfs.f_frsize / cpus;
	/* Leave room for other users' rings, and for a replacement session. */
	if (!wanted)
		wanted = MIN(CLAMP(DEFAULT_TOTAL / cpus, DEFAULT_MIN, DEFAULT_MAX), room / 6);
	*bytes = SMALLEST_RING;
	while (*bytes * 2 <= MIN(wanted, LARGEST_RING))
		*bytes *= 2;
	if (*bytes + *bytes / PACKET_COUNT + SMALLEST_RING / 4 <= room)
		return true;
	g_autofree char *size = g_format_size_full(*bytes, G_FORMAT_SIZE_IEC_UNITS);

	return error_set(
		error, ERROR_FAILED,
		TMPFS
		" has no room for a UST ring of %s for each CPU; free some, or lower --buffer-size",
		size);
}

static bool add_contexts(struct ust_session *session, GError **error)
{
	static const enum lttng_event_context_type types[] = {
		LTTNG_EVENT_CONTEXT_VPID, LTTNG_EVENT_CONTEXT_VTID,	LTTNG_EVENT_CONTEXT_PID_NS,
		LTTNG_EVENT_CONTEXT_IP,	  LTTNG_EVENT_CONTEXT_PROCNAME, LTTNG_EVENT_CONTEXT_TIME_NS,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
		struct lttng_event_context context = { .ctx = types[i] };

		if (!check(lttng_add_context(session->handle, &context, NULL, UST_CHANNEL),
			   "add a context", error))
			return false;
	}
	return true;
}

bool ust_session_add_channel(struct ust_session *session, uint64_t ring_bytes, GError **error)
{
	static const char *const binary_events[] = { UST_BINARY_EVENTS };
	struct lttng_channel *channel;
	int result;

	if (!choose_size(session, &ring_bytes, error))
		return false;
	channel = lttng_channel_create(&session->handle->domain);
	g_strlcpy(channel->name, UST_CHANNEL, sizeof(channel->name));
	/* Up to LTTng 2.15 the daemon enables a new channel whatever this says. */
	channel->enabled = 1;
	/* With nothing consuming, a channel that discards would stop for good once it is full. */
	channel->attr.overwrite = 1;
	channel->attr.output = LTTNG_EVENT_MMAP;
	channel->attr.subbuf_size = ring_bytes / PACKET_COUNT;
	channel->attr.num_subbuf = PACKET_COUNT;
	lttng_channel_set_monitor_timer_interval(channel, 0);
	result = lttng_enable_channel(session->handle, channel);
	lttng_channel_destroy(channel);
	if (!check(result, "create a channel", error) || !add_contexts(session, error))
		return false;
	session->ring_bytes = ring_bytes;
	for (size_t i = 0; i < G_N_ELEMENTS(binary_events); i++)
		if (!ust_session_enable(session, binary_events[i], NULL, error))
			return false;
	return true;
}

/* LTTng knows only "*". From the first other wildcard on, this matches anything. */
static char *widen(const char *glob)
{
	GString *wide = g_string_new(NULL);

	for (const char *at = glob; *at; at++) {
		bool wild = strchr("*?[\\", *at);

		if (!wild || !g_str_has_suffix(wide->str, "*"))
			g_string_append_c(wide, wild ? '*' : *at);
		if (*at == '[' || *at == '\\')
			break;
	}
	return g_string_free(wide, false);
}

bool ust_session_enable(struct ust_session *session, const char *glob, char *const *patterns,
			GError **error)
{
	g_autoptr(GPtrArray) exclusions = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *action = g_strdup_printf("capture '%s'", glob);
	g_autofree char *wide = widen(glob);
	struct lttng_event *event = lttng_event_create();
	int result;

	for (; patterns && *patterns && strchr(wide, '*'); patterns++)
		if (**patterns == '!' && !strpbrk(*patterns, "?[\\"))
			g_ptr_array_add(exclusions, widen(*patterns + 1));
	event->type = LTTNG_EVENT_TRACEPOINT;
	event->loglevel_type = LTTNG_EVENT_LOGLEVEL_ALL;
	event->loglevel = -1;
	g_strlcpy(event->name, wide, sizeof(event->name));
	result = lttng_enable_event_with_exclusions(session->handle, event, UST_CHANNEL, NULL,
						    exclusions->len, (char **)exclusions->pdata);
	lttng_event_destroy(event);
	return result == -LTTNG_ERR_UST_EVENT_ENABLED || result == -LTTNG_ERR_UST_EVENT_EXIST ||
	       check(result, action, error);
}

bool ust_session_start(struct ust_session *session, GError **error)
{
	return check(lttng_start_tracing(session->name), "start tracing", error);
}

bool ust_session_alive(const struct ust_session *session)
{
	g_auto(GStrv) sessions = ust_daemon_sessions();

	return sessions && g_strv_contains((const char *const *)sessions, session->name);
}
