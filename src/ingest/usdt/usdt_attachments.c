/* SPDX-License-Identifier: MIT */
#include "ingest/usdt/usdt_attachments.h"

#include <unistd.h>

#include "base/limits.h"
#include "base/span_spec.h"

#define ATTACHED_FILE_LIMIT 512

/* The registers of a call, by their index in struct pt_regs. */
#ifdef __aarch64__
static const unsigned char argument_registers[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
static const unsigned char result_registers[] = { 0 };
#else
static const unsigned char argument_registers[] = { 14, 13, 12, 11, 9, 8 };
static const unsigned char result_registers[] = { 10 };
#endif

struct usdt_attachment {
	int fd;
	uint32_t file_id;
	GArray *uprobes[2]; /* of struct uprobe, by whether they are at a return */
	guint linked[2]; /* how many of those have been attached */
	GArray *links; /* descriptors */
};

static void close_link(void *link)
{
	close(*(int *)link);
}

static struct usdt_attachment *attachment_new(int fd, uint32_t file_id)
{
	struct usdt_attachment *attachment = g_new(struct usdt_attachment, 1);

	*attachment = (struct usdt_attachment){
		.fd = fd,
		.file_id = file_id,
		.uprobes = { g_array_new(false, false, sizeof(struct uprobe)),
			     g_array_new(false, false, sizeof(struct uprobe)) },
		.links = g_array_new(false, false, sizeof(int)),
	};
	g_array_set_clear_func(attachment->links, close_link);
	return attachment;
}

void usdt_attachments_remove(struct usdt_attachments *set, struct usdt_file *file)
{
	struct usdt_attachment *attachment = g_steal_pointer(&file->attachment);

	if (!attachment)
		return;
	g_array_unref(attachment->links);
	for (int at_return = 0; at_return <= 1; at_return++) {
		GArray *uprobes = attachment->uprobes[at_return];

		for (guint i = 0; i < uprobes->len; i++)
			set->used_sites[g_array_index(uprobes, struct uprobe, i).site] = false;
		g_array_unref(uprobes);
	}
	close(attachment->fd);
	g_free(attachment);
	g_queue_remove(&set->files, file);
}

/* A function has only the arguments that were declared, since its binary does not say. */
static void describe_call(struct usdt_site *site, const struct usdt_arguments *arguments,
			  bool at_return)
{
	const unsigned char *registers = at_return ? result_registers : argument_registers;

	site->operand_count = MIN(arguments->count, at_return ? sizeof(result_registers)
							      : sizeof(argument_registers));
	for (uint32_t i = 0; i < site->operand_count; i++) {
		bool is_int = arguments->formats[i] == USDT_AS_INT;

		site->operands[i] = (struct usdt_operand){
			.kind = OPERAND_REGISTER,
			.type = is_int || arguments->formats[i] == USDT_AS_LONG ? USDT_SIGNED
										: USDT_UNSIGNED,
			.size = is_int ? sizeof(int32_t) : sizeof(int64_t),
			.base = registers[i],
		};
	}
}

static bool add_site(struct usdt_attachments *set, struct usdt_file *file,
		     const struct probe_place *place, const struct usdt_class *class,
		     bool at_return, GError **error)
{
	const bool *unused = memchr(set->used_sites, false, sizeof(set->used_sites));
	struct usdt_site site = { .file_id = file->attachment->file_id,
				  .is_function = place->is_function,
				  .operand_count = place->operand_count };

	if (!unused || !class)
		return error_set(error, ERROR_FAILED,
				 "too many probes are chosen; some of those in %s are left out",
				 file->path);
	site.class_id = class->id;
	memcpy(site.operands, place->operands, sizeof(site.operands));
	if (place->is_function)
		describe_call(&site, &class->arguments, at_return);
	for (uint32_t i = 0; i < site.operand_count; i++)
		if (class->arguments.formats[i] == USDT_AS_STRING)
			site.strings[site.string_count++] = i;

	struct uprobe uprobe = { place->offset, place->semaphore, unused - set->used_sites };
	int code = usdt_loader_describe(set->loader, uprobe.site, &site);

	if (code)
		return error_set(error, ERROR_FAILED, "cannot describe %s to the kernel: %s",
				 class->name, limits_strerror(code));
	set->used_sites[uprobe.site] = true;
	g_array_append_val(file->attachment->uprobes[at_return], uprobe);
	return true;
}

static bool add_place(struct usdt_attachments *set, struct usdt_file *file,
		      struct probe_place *place, GError **error)
{
	struct usdt_classes *classes = set->classes;

	place->is_claimed = true;
	if (!place->is_function)
		return add_site(set, file, place, usdt_classes_of_probe(classes, place->name),
				false, error);
	return add_site(set, file, place,
			usdt_classes_of_function(classes, place->name, SPAN_ENTRY), false, error) &&
	       add_site(set, file, place,
			usdt_classes_of_function(classes, place->name, SPAN_RETURN), true, error);
}

/* Attaches the uprobes that have been added since the last call. */
static bool link_new(struct usdt_attachments *set, const struct usdt_file *file, GError **error)
{
	struct usdt_attachment *attachment = file->attachment;
	int code = 0;

	for (int at_return = 0; !set->shed && !code && at_return <= 1; at_return++) {
		g_autoptr(GArray) added = g_array_copy(attachment->uprobes[at_return]);

		g_array_remove_range(added, 0, attachment->linked[at_return]);
		attachment->linked[at_return] += added->len;
		code = usdt_loader_attach(set->loader, attachment->fd, added, at_return,
					  attachment->links);
	}
	return !code || error_set(error, ERROR_FAILED, "cannot attach probes to %s: %s", file->path,
				  limits_strerror(code));
}

static GPtrArray *chosen_places(const struct usdt_attachments *set, const struct usdt_file *file)
{
	GPtrArray *chosen = g_ptr_array_new();

	for (guint i = 0; i < file->places->len; i++) {
		struct probe_place *place = &g_array_index(file->places, struct probe_place, i);

		if ((place->is_function || usdt_classes_of_probe(set->classes, place->name)) &&
		    !place->is_claimed)
			g_ptr_array_add(chosen, place);
	}
	return chosen;
}

bool usdt_attachments_add(struct usdt_attachments *set, struct usdt_file *file,
			  const struct address_space *space, struct mapping *mapping,
			  GError **error)
{
	g_autoptr(GPtrArray) chosen = chosen_places(set, file);
	bool described = true;

	if (!chosen->len)
		return true;
	if (!file->attachment) {
		if (set->files.length == ATTACHED_FILE_LIMIT)
			return error_set(
				error, ERROR_FAILED,
				"%d files have probes attached, so %s and later ones get none",
				ATTACHED_FILE_LIMIT, file->path);

		int fd = usdt_file_open(file, space, mapping);

		/* The process has gone. The next one that maps the file brings another chance. */
		if (fd < 0)
			return false;
		file->attachment = attachment_new(fd, ++set->last_file_id);
		g_queue_push_tail(&set->files, file);
	}
	for (guint i = 0; described && i < chosen->len; i++)
		described = add_place(set, file, chosen->pdata[i], error);
	return link_new(set, file, described ? error : NULL) && described;
}

bool usdt_attachments_shed(struct usdt_attachments *set, bool shed, GError **error)
{
	bool linked = true;

	set->shed = shed;
	for (GList *link = set->files.head; link; link = link->next) {
		struct usdt_file *file = link->data;

		if (shed) {
			g_array_set_size(file->attachment->links, 0);
			memset(file->attachment->linked, 0, sizeof(file->attachment->linked));
		} else if (usdt_file_is_unchanged(file, file->attachment->fd)) {
			linked &= link_new(set, file, linked ? error : NULL);
		}
	}
	return linked;
}

struct usdt_file *usdt_attachments_find_changed(const struct usdt_attachments *set)
{
	for (GList *link = set->files.head; link; link = link->next) {
		struct usdt_file *file = link->data;

		if (!usdt_file_is_unchanged(file, file->attachment->fd))
			return file;
	}
	return NULL;
}
