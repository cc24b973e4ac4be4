/* SPDX-License-Identifier: MIT */
#include "base/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/output.h"

#define LINK_LIMIT 40 /* as in the kernel */
#define ACL_ATTRIBUTE "system.posix_acl_access"

static bool fail(int code, GError **error)
{
	g_set_error_literal(error, TRACETOP_ERROR, ERROR_FAILED, limits_strerror(code));
	errno = code;
	return false;
}

static void move_to(struct safe_path *path, int directory)
{
	if (path->directory >= 0)
		close(path->directory);
	path->directory = directory;
}

static uid_t owner_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : status.st_uid;
}

/* Gives what root has made to the owner of the directory, if the flags ask for that. */
static bool inherit_owner(const struct safe_path *path, int fd)
{
	struct stat parent;

	if (!(path->flags & SAFE_PATH_INHERIT_OWNER) || geteuid() || owner_of(fd))
		return true;
	return !fstat(path->directory, &parent) &&
	       (!parent.st_uid || !fchownat(fd, "", parent.st_uid, parent.st_gid, AT_EMPTY_PATH));
}

/*
 * Root makes a directory as the user who is to own it. A chown afterwards could be given another
 * directory that had been renamed into its place.
 */
static bool make_directory(const struct safe_path *path)
{
	struct stat parent;
	bool as_owner = path->flags & SAFE_PATH_INHERIT_OWNER && !geteuid() &&
			!fstat(path->directory, &parent) && parent.st_uid;

	if (as_owner) {
		setfsgid(parent.st_gid);
		setfsuid(parent.st_uid);
	}

	int code = mkdirat(path->directory, path->name, 0700) ? errno : 0;

	if (as_owner) {
		setfsuid(0);
		setfsgid(getegid());
	}
	errno = code;
	return !code || code == EEXIST;
}

/* Makes the present name the present directory. */
static bool enter(struct safe_path *path, bool may_make, GError **error)
{
	int fd;

	if (!path->exists && may_make && !make_directory(path))
		return fail(errno, error);
	fd = openat(path->directory, path->name,
		    O_PATH | O_DIRECTORY | O_CLOEXEC | (path->proc_link ? 0 : O_NOFOLLOW));
	if (fd < 0)
		return fail(errno, error);
	move_to(path, fd);
	return true;
}

/* Whether the user could have written where `path` leads without root's help. */
static bool belongs_to(const struct safe_path *path, uid_t user)
{
	if (path->exists && path->status.st_uid == user)
		return true;
	return !(path->exists && S_ISDIR(path->status.st_mode)) && !path->proc_link &&
	       owner_of(path->directory) == user;
}

static bool walk(struct safe_path *path, const char *text, bool may_make, int *links,
		 GError **error);

/* `link` is an O_PATH fd of the link that `path` has reached. */
static bool follow(struct safe_path *path, int link, int *links, GError **error)
{
	g_autofree char *name = g_strdup(path->name);
	char target[PATH_MAX + 1] = "";
	uid_t owner = path->status.st_uid;
	struct statfs file_system;

	if (++*links > LINK_LIMIT)
		return fail(ELOOP, error);
	if (fstatfs(link, &file_system) || readlinkat(link, "", target, PATH_MAX) < 0)
		return fail(errno, error);
	if (file_system.f_type == PROC_SUPER_MAGIC) {
		path->proc_link = true;
		if (fstatat(path->directory, path->name, &path->status, 0))
			return fail(errno, error);
	} else if (!walk(path, target, false, links, error)) {
		return false;
	}
	if (geteuid() || !owner || belongs_to(path, owner))
		return true;
	g_set_error(error, TRACETOP_ERROR, ERROR_PRIVILEGE,
		    "'%s' is a symbolic link of user %u to '%s', which is not that user's; "
		    "if you mean that place, give its own path",
		    name, owner, target);
	errno = EACCES;
	return false;
}

static bool look_up(struct safe_path *path, const char *name, int *links, GError **error)
{
	int fd = openat(path->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	bool found;

	g_free(path->name);
	path->name = g_strdup(name);
	path->exists = fd >= 0;
	path->proc_link = false;
	if (fd < 0)
		return errno == ENOENT || fail(errno, error);
	if (fstat(fd, &path->status))
		found = fail(errno, error);
	else
		found = !S_ISLNK(path->status.st_mode) || follow(path, fd, links, error);
	close(fd);
	return found;
}

static bool walk(struct safe_path *path, const char *text, bool may_make, int *links,
		 GError **error)
{
	g_auto(GStrv) names = g_strsplit(text, "/", -1);

	if (!*text)
		return fail(ENOENT, error);
	if (*text == '/' || path->directory < 0)
		move_to(path, open(*text == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (path->directory < 0)
		return fail(errno, error);
	for (char **name = names; *name; name++) {
		int links_before = *links;

		if (!**name && name[1])
			continue;
		if (!look_up(path, **name ? *name : ".", links, error))
			return false;
		/* As with mkdir -p, the missing target of a link is not made. */
		if (name[1] && !enter(path, may_make && *links == links_before, error))
			return false;
	}
	return true;
}

bool safe_path_resolve(struct safe_path *path, const char *text, unsigned int flags, GError **error)
{
	int links = 0;

	*path = (struct safe_path){ .directory = -1, .flags = flags };
	return walk(path, text, flags & SAFE_PATH_MAKE_PARENTS, &links, error);
}

void safe_path_clear(struct safe_path *path)
{
	move_to(path, -1);
	g_clear_pointer(&path->name, g_free);
}

/* Without fs.protected_hardlinks, a user can give any file a second name in their own directory. */
static bool may_be_planted(const struct safe_path *path, const struct stat *file)
{
	struct stat parent;

	if (geteuid() || path->proc_link || !S_ISREG(file->st_mode) || file->st_nlink < 2)
		return false;
	return fstat(path->directory, &parent) ||
	       (parent.st_uid ? parent.st_uid != file->st_uid : parent.st_mode & S_IWOTH);
}

int safe_path_open(const struct safe_path *path, int open_flags, GError **error)
{
	int fd = openat(path->directory, path->name,
			(open_flags & ~O_TRUNC) | O_CLOEXEC | O_NOCTTY |
				(path->proc_link ? 0 : O_NOFOLLOW),
			0666);
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		fail(errno, error);
	} else if (may_be_planted(path, &status)) {
		g_set_error(error, TRACETOP_ERROR, ERROR_PRIVILEGE,
			    "it is a hard link that another user could have made");
		errno = EACCES;
	} else if (!(open_flags & O_TRUNC) || !S_ISREG(status.st_mode) || !ftruncate(fd, 0) ||
		   fail(errno, error)) {
		return fd;
	}
	if (fd >= 0)
		close(fd);
	return -1;
}

/* The draft has mode 0600 until now, so it is never more open than the file that it replaces. */
static bool copy_permissions(const struct safe_path *path, int draft)
{
	g_autofree char *old = g_strdup_printf("/proc/self/fd/%d/%s", path->directory, path->name);
	char acl[4096];
	ssize_t acl_size = lgetxattr(old, ACL_ATTRIBUTE, acl, sizeof(acl));
	mode_t mode = path->status.st_mode & 0777;

	/* If the group cannot be kept, the new group gets no more than everyone had. */
	if (fchown(draft, -1, path->status.st_gid))
		mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
	if (acl_size > 0 && fsetxattr(draft, ACL_ATTRIBUTE, acl, acl_size, 0))
		return false;
	/*
	 * A file system without modes or owners refuses these, and only root can give a file away.
	 */
	if (fchmod(draft, mode) && errno != EPERM && errno != EOPNOTSUPP)
		return false;
	return !fchown(draft, path->status.st_uid, -1) || errno != EDQUOT;
}

static int write_draft(const struct safe_path *path, int draft, const GString *bytes)
{
	int code = output_write_all(draft, bytes);

	if (code)
		return code;
	if (!(path->exists ? copy_permissions(path, draft) : inherit_owner(path, draft)) ||
	    (path->flags & SAFE_PATH_SYNC && fsync(draft)))
		return errno;
	return 0;
}

bool safe_path_replace(const struct safe_path *path, const GString *bytes, mode_t mode,
		       GError **error)
{
	/* The name must not end in .prom, or node_exporter would read it half written. */
	g_autofree char *name =
		g_strdup_printf("%.200s.%08x%08x", path->name, g_random_int(), g_random_int());
	int draft = openat(path->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			   path->exists ? 0600 : mode);

	if (draft < 0)
		return fail(errno, error);

	int code = bytes ? write_draft(path, draft, bytes) : 0;

	if (close(draft) && !code)
		code = errno;
	if (bytes && !code && renameat(path->directory, name, path->directory, path->name))
		code = errno;
	if (code || !bytes)
		unlinkat(path->directory, name, 0);
	return !code || fail(code, error);
}
