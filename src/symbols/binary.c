/* SPDX-License-Identifier: MIT */
#include "symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define OPEN_LIMIT 16
#define FILE_SIZE_LIMIT (INT64_C(2) << 30)
#define NAME_LIMIT 1024
#define DEBUG_FOLDER "/usr/lib/debug/"

struct elf_binary {
	char *path;
	char *build_id; /* the one that the application reported */
	int fd; /* fd and elf are ours until provide_elf() gives them to libdw */
	Elf *elf;
	Dwfl *dwfl;
	Dwfl_Module *module; /* NULL if the file is of no use */
	uint64_t base;
};

struct binaries {
	GQueue open; /* the most recently used first */
};

static bool is_ordinary_file(int fd)
{
	struct statfs system;
	struct stat status;

	return !fstat(fd, &status) && !fstatfs(fd, &system) && S_ISREG(status.st_mode) &&
	       status.st_size >= EI_NIDENT && status.st_size <= FILE_SIZE_LIMIT &&
	       system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

/* Opening a device or a FIFO has side effects, so the type is checked through O_PATH first. */
static int open_ordinary_file(const char *path)
{
	int handle = open(path, O_PATH | O_CLOEXEC);
	int fd = -1;

	if (handle < 0)
		return -1;
	if (is_ordinary_file(handle)) {
		g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", handle);

		fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	}
	close(handle);
	return fd;
}

static char *build_id_of(Elf *elf)
{
	const void *bits;
	ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &bits) : 0;

	if (length < 2 || length > 64)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < length; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)bits)[i]);
	return g_string_free(text, FALSE);
}

static bool has_build_id(Elf *elf, const char *wanted)
{
	g_autofree char *found = build_id_of(elf);

	return !g_strcmp0(found, wanted);
}

/* libdw maps debug files, so another user who could truncate one could cause a SIGBUS. */
static int open_debug_file(const char *path, const char *build_id)
{
	int fd = open_ordinary_file(path);
	struct stat status;

	if (fd < 0)
		return -1;

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool usable = !fstat(fd, &status) && (!status.st_uid || status.st_uid == geteuid()) &&
		      has_build_id(elf, build_id);

	elf_end(elf);
	if (usable)
		return fd;
	close(fd);
	return -1;
}

static int find_local_debug_file(Dwfl_Module *module, const char *path, const char *link)
{
	Dwarf_Addr bias;
	g_autofree char *id = build_id_of(dwfl_module_getelf(module, &bias));

	if (!id)
		return -1;

	g_autofree char *by_id =
		g_strdup_printf(DEBUG_FOLDER ".build-id/%.2s/%s.debug", id, id + 2);
	int fd = open_debug_file(by_id, id);

	if (fd >= 0 || !link)
		return fd;

	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *beside = g_build_filename(folder, link, NULL);

	return open_debug_file(beside, id);
}

static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			   const char *path, const char *link, GElf_Word crc, char **found)
{
	const struct elf_binary *binary = *data;
	Dwarf_Addr bias;

	/* With DWARF loaded, this asks for a dwz file, which libdw can find by itself. */
	dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
	if (bias != (Dwarf_Addr)-1)
		return -1;

	int fd = find_local_debug_file(module, binary->path, link);

	(void)path;
	/* Distributions set DEBUGINFOD_URLS for everyone, so that alone is not the user's wish. */
	if (fd < 0 && !g_strcmp0(g_getenv("TRACETOP_DEBUGINFOD"), "1"))
		fd = dwfl_standard_find_debuginfo(module, data, name, base, NULL, NULL, crc, found);
	return fd;
}

static int provide_elf(Dwfl_Module *module G_GNUC_UNUSED, void **data,
		       const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
		       char **path G_GNUC_UNUSED, Elf **elf)
{
	struct elf_binary *binary = *data;
	int fd = binary->fd;

	*elf = g_steal_pointer(&binary->elf);
	binary->fd = -1;
	return fd;
}

/* LTTng's base address is where the first loaded segment begins. */
static bool find_extent(struct elf_binary *binary, uint64_t *start, uint64_t *end)
{
	GElf_Phdr segment;

	*start = *end = 0;
	for (int i = 0; gelf_getphdr(binary->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (!*end) {
			binary->base = segment.p_vaddr;
			*start = segment.p_vaddr & -segment.p_align;
		}
		*end = MAX(*end, segment.p_vaddr + segment.p_memsz);
	}
	return *end > *start;
}

static void load(struct elf_binary *binary)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = provide_elf,
		.find_debuginfo = find_debug_file,
	};
	uint64_t start, end;
	void **data;

	binary->fd = g_path_is_absolute(binary->path) ? open_ordinary_file(binary->path) : -1;
	if (binary->fd < 0)
		return;
	binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
	if (elf_kind(binary->elf) != ELF_K_ELF || !find_extent(binary, &start, &end))
		return;
	/* A file with another build id would give wrong names. */
	if (binary->build_id && !has_build_id(binary->elf, binary->build_id))
		return;
	binary->dwfl = dwfl_begin(&callbacks);
	if (!binary->dwfl)
		return;
	binary->module = dwfl_report_module(binary->dwfl, "binary", start, end);
	dwfl_report_end(binary->dwfl, NULL, NULL);
	if (!binary->module)
		return;
	dwfl_module_info(binary->module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = binary;
}

static void binary_free(void *data)
{
	struct elf_binary *binary = data;

	dwfl_end(binary->dwfl);
	elf_end(binary->elf);
	if (binary->fd >= 0)
		close(binary->fd);
	g_free(binary->path);
	g_free(binary->build_id);
	g_free(binary);
}

static struct elf_binary *find_binary(struct binaries *binaries, const struct code_place *place)
{
	struct elf_binary *binary;

	for (GList *link = binaries->open.head; link; link = link->next) {
		binary = link->data;
		if (!strcmp(binary->path, place->binary) &&
		    !g_strcmp0(binary->build_id, place->build_id)) {
			g_queue_unlink(&binaries->open, link);
			g_queue_push_head_link(&binaries->open, link);
			return binary;
		}
	}
	if (binaries->open.length == OPEN_LIMIT)
		binary_free(g_queue_pop_tail(&binaries->open));
	binary = g_new0(struct elf_binary, 1);
	binary->path = g_strdup(place->binary);
	binary->build_id = g_strdup(place->build_id);
	load(binary);
	g_queue_push_head(&binaries->open, binary);
	return binary;
}

/*
 * "shop::Cart::add" for a plain C++ name, or NULL. A full demangler is not used, as a short name
 * can make one take exponential time.
 */
static char *demangle(const char *name)
{
	if (!g_str_has_prefix(name, "_Z"))
		return NULL;

	g_autoptr(GString) plain = g_string_new(NULL);
	bool nested = name[2] == 'N';
	const char *next = name + 2 + strspn(name + 2, "NKL");

	while (g_ascii_isdigit(*next) && (nested || !plain->len)) {
		char *word;
		size_t length = strtoul(next, &word, 10);

		if (strnlen(word, length) < length)
			return NULL;
		g_string_append_printf(plain, "%s%.*s", plain->len ? "::" : "", (int)length, word);
		next = word + length;
	}
	return plain->len && (!nested || *next == 'E') ? g_strdup(plain->str) : NULL;
}

static char *find_function(Dwfl_Module *module, uint64_t address)
{
	GElf_Off offset;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);

	/* A symbol without a size is only the nearest label below the address. */
	if (!name || !*name || (offset && offset >= symbol.st_size))
		return NULL;

	g_autofree char *raw = g_strndup(name, NAME_LIMIT);

	return demangle(raw) ?: g_strdup(raw);
}

/* libdw opens the dwz file that a binary names without checking what kind of file it is. */
static bool links_only_to_trusted_files(Dwarf *dwarf)
{
	const char *path;
	const void *id;

	if (dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) <= 0)
		return true;
	return g_str_has_prefix(path, DEBUG_FOLDER) && !strstr(path, "..");
}

static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
	Dwarf_CU *next = NULL;

	if (dwarf_addrdie(dwarf, address, unit))
		return true;
	/* clang writes no index of addresses. */
	while (!dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL))
		if (dwarf_haspc(unit, address) > 0)
			return true;
	return false;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/*
 * A tracepoint expands to an inline function whose lines are those of the event's definition. The
 * line that the user wants is the one that calls it.
 */
static void step_out_of_tracepoint(Dwarf_Die *unit, uint64_t address, const char **file, int *line)
{
	Dwarf_Die *scopes = NULL;
	int count = dwarf_getscopes(unit, address, &scopes);
	Dwarf_Files *files;

	for (int i = 0; i < count; i++) {
		const char *name = dwarf_diename(&scopes[i]);

		if (dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine && name &&
		    strstr(name, "_tracepoint_cb_") && !dwarf_getsrcfiles(unit, &files, NULL)) {
			*file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL,
					      NULL);
			*line = (int)number_of(&scopes[i], DW_AT_call_line);
			break;
		}
	}
	free(scopes);
}

static char *find_source_line(Dwfl_Module *module, uint64_t address)
{
	Dwarf_Addr bias;
	Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
	Dwarf_Die unit;
	int line = 0;

	if (!dwarf || !links_only_to_trusted_files(dwarf) ||
	    !find_unit(dwarf, address - bias, &unit))
		return NULL;

	Dwarf_Line *entry = dwarf_getsrc_die(&unit, address - bias);
	const char *file = entry ? dwarf_linesrc(entry, NULL, NULL) : NULL;

	dwarf_lineno(entry, &line);
	step_out_of_tracepoint(&unit, address - bias, &file, &line);
	return file && line > 0 ? g_strdup_printf("%.*s:%d", NAME_LIMIT, file, line) : NULL;
}

void binaries_describe(struct binaries *binaries, const struct code_place *place, char **function,
		       char **source_line)
{
	struct elf_binary *binary = find_binary(binaries, place);
	uint64_t address = binary->base + place->offset;

	*function = binary->module ? find_function(binary->module, address) : NULL;
	*source_line = binary->module ? find_source_line(binary->module, address) : NULL;
}

struct binaries *binaries_new(void)
{
	elf_version(EV_CURRENT);
	return g_new0(struct binaries, 1);
}

void binaries_free(struct binaries *binaries)
{
	g_queue_clear_full(&binaries->open, binary_free);
	g_free(binaries);
}
