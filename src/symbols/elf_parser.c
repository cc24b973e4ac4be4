/* SPDX-License-Identifier: MIT */
#include "symbols/elf_parser.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "symbols/sandbox.h"

const char elf_parser_name[] = "tracetop-elf";

/* The process ends without freeing any of it. */
struct elf_parser {
	int fd;
	Elf *elf;
	Dwfl_Module *module; /* NULL if the file is of no use */
	uint64_t base;
	bool dwz_requested;
};

/* ---- Messages, for both processes ---- */

union fd_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

bool parser_send(int socket, const struct parser_message *message, int fd)
{
	union fd_control control = { .space = "" };
	struct iovec data = { (void *)message, sizeof(*message) };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd >= 0 ? sizeof(control) : 0 };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(control.space + CMSG_LEN(0), &fd, sizeof(fd));
	return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(*message);
}

bool parser_receive(int socket, struct parser_message *message, int *fd)
{
	union fd_control control;
	struct iovec data = { message, sizeof(*message) };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd ? sizeof(control) : 0 };

	if (recvmsg(socket, &packet, 0) != sizeof(*message))
		return false;
	message->build_id[sizeof(message->build_id) - 1] = '\0';
	message->name[sizeof(message->name) - 1] = '\0';
	message->source_line[sizeof(message->source_line) - 1] = '\0';
	if (fd)
		*fd = -1;
	if (fd && packet.msg_controllen)
		memcpy(fd, control.space + CMSG_LEN(0), sizeof(*fd));
	return true;
}

/* ---- Loading ---- */

static char *hex_build_id(const void *bits, ssize_t length)
{
	if (length < 2 || length > 64)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < length; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)bits)[i]);
	return g_string_free(text, FALSE);
}

static char *build_id_of(Elf *elf)
{
	const void *bits = NULL;
	ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &bits) : 0;

	return hex_build_id(bits, length);
}

static bool has_build_id(Elf *elf, const char *wanted)
{
	g_autofree char *found = build_id_of(elf);

	return !g_strcmp0(found, wanted);
}

/* Asks the parent for each place in turn. Returns a file with this build id, or -1. */
static int request_debug_file(const char *build_id, const char *link)
{
	for (uint32_t location = 0; build_id && location < DEBUG_LOCATION_COUNT; location++) {
		struct parser_message message = { .type = PARSER_NEED_FILE, .location = location };
		int fd;

		g_strlcpy(message.build_id, build_id, sizeof(message.build_id));
		g_strlcpy(message.name, link ?: "", sizeof(message.name));
		if (!parser_send(STDIN_FILENO, &message, -1) ||
		    !parser_receive(STDIN_FILENO, &message, &fd))
			_exit(EXIT_FAILURE);
		if (fd < 0)
			continue;

		Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
		bool matches = has_build_id(elf, build_id);

		elf_end(elf);
		if (matches)
			return fd;
		close(fd);
	}
	return -1;
}

static int find_debug_file(Dwfl_Module *module, void **data G_GNUC_UNUSED,
			   const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
			   const char *path G_GNUC_UNUSED, const char *link,
			   GElf_Word crc G_GNUC_UNUSED, char **found G_GNUC_UNUSED)
{
	Dwarf_Addr bias;

	/* With DWARF loaded, this call is for a dwz file, which load_dwz_file() provides. */
	dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
	if (bias != (Dwarf_Addr)-1)
		return -1;

	g_autofree char *build_id = build_id_of(dwfl_module_getelf(module, &bias));

	return request_debug_file(build_id, link);
}

/* dwz moves the DWARF that several binaries share to a file of its own. */
static void load_dwz_file(Dwarf *dwarf)
{
	const char *link = NULL;
	const void *bits = NULL;
	ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &bits);
	g_autofree char *build_id = hex_build_id(bits, length);
	int fd = request_debug_file(build_id, link);

	if (fd >= 0)
		dwarf_setalt(dwarf, dwarf_begin(fd, DWARF_C_READ));
}

static int provide_elf(Dwfl_Module *module G_GNUC_UNUSED, void **data,
		       const char *name G_GNUC_UNUSED, Dwarf_Addr base G_GNUC_UNUSED,
		       char **path G_GNUC_UNUSED, Elf **elf)
{
	const struct elf_parser *parser = *data;

	*elf = parser->elf;
	return parser->fd;
}

/* LTTng's base address is where the first loaded segment begins. */
static bool find_extent(struct elf_parser *parser, uint64_t *start, uint64_t *end)
{
	GElf_Phdr segment;

	*start = *end = 0;
	for (int i = 0; gelf_getphdr(parser->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD)
			continue;
		if (!*end) {
			parser->base = segment.p_vaddr;
			*start = segment.p_vaddr & -segment.p_align;
		}
		*end = MAX(*end, segment.p_vaddr + segment.p_memsz);
	}
	return *end > *start;
}

static void load(struct elf_parser *parser, const char *build_id)
{
	static const Dwfl_Callbacks callbacks = {
		.find_elf = provide_elf,
		.find_debuginfo = find_debug_file,
	};
	uint64_t start, end;
	void **data;

	elf_version(EV_CURRENT);
	parser->elf = elf_begin(parser->fd, ELF_C_READ, NULL);
	if (elf_kind(parser->elf) != ELF_K_ELF || !find_extent(parser, &start, &end))
		return;
	/* A file with another build id would give wrong names. */
	if (*build_id && !has_build_id(parser->elf, build_id))
		return;

	Dwfl *dwfl = dwfl_begin(&callbacks);

	if (!dwfl)
		return;
	parser->module = dwfl_report_module(dwfl, "binary", start, end);
	dwfl_report_end(dwfl, NULL, NULL);
	if (!parser->module)
		return;
	dwfl_module_info(parser->module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	*data = parser;
}

/* ---- Looking up an address ---- */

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

	g_autofree char *raw = g_strndup(name, PARSER_NAME_LIMIT);

	return demangle(raw) ?: g_strdup(raw);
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

static char *find_source_line(struct elf_parser *parser, uint64_t address)
{
	Dwarf_Addr bias;
	Dwarf *dwarf = dwfl_module_getdwarf(parser->module, &bias);
	Dwarf_Die unit;
	int line = 0;

	if (dwarf && !parser->dwz_requested)
		load_dwz_file(dwarf);
	parser->dwz_requested = true;
	if (!dwarf || !find_unit(dwarf, address - bias, &unit))
		return NULL;

	Dwarf_Line *entry = dwarf_getsrc_die(&unit, address - bias);
	const char *file = entry ? dwarf_linesrc(entry, NULL, NULL) : NULL;

	dwarf_lineno(entry, &line);
	step_out_of_tracepoint(&unit, address - bias, &file, &line);
	return file && line > 0 ? g_strdup_printf("%.*s:%d", PARSER_NAME_LIMIT, file, line) : NULL;
}

static bool describe(struct elf_parser *parser, uint64_t offset)
{
	struct parser_message answer = { .type = PARSER_NAMES };

	if (parser->module) {
		g_autofree char *function = find_function(parser->module, parser->base + offset);
		g_autofree char *line = find_source_line(parser, parser->base + offset);

		g_strlcpy(answer.name, function ?: "", sizeof(answer.name));
		g_strlcpy(answer.source_line, line ?: "", sizeof(answer.source_line));
	}
	return parser_send(STDIN_FILENO, &answer, -1);
}

/* A constructor, so that the tests and every other program that resolves symbols need no hook. */
static __attribute__((constructor)) void run_if_parser(void)
{
	struct elf_parser parser = { 0 };
	struct parser_message request;

	if (strcmp(program_invocation_name, elf_parser_name) != 0)
		return;
	prctl(PR_SET_NAME, elf_parser_name, 0, 0, 0);
	if (!sandbox_enter() || !parser_receive(STDIN_FILENO, &request, &parser.fd))
		_exit(EXIT_FAILURE);
	load(&parser, request.build_id);
	while (parser_receive(STDIN_FILENO, &request, NULL) && describe(&parser, request.offset))
		continue;
	_exit(EXIT_SUCCESS);
}
