/* SPDX-License-Identifier: MIT */
#include "views/profile/flame_tree.h"

#include <string.h>

#include "base/hash.h"
#include "views/tui/marks.h"

struct tree_builder {
	struct flame_tree *tree;
	const struct flame_options *options;
	struct intmap nodes; /* by their parent and their key */
};

/* Finds or makes the child that is `like` this, and adds the time to it. */
static struct flame_node *descend(struct tree_builder *builder, struct flame_node *parent,
				  struct flame_node like, const struct stack_time *time)
{
	uint64_t place = hash_mix((uintptr_t)parent, like.key);
	struct flame_node *node = intmap_get(&builder->nodes, place);

	if (!node) {
		node = rows_alloc(builder->tree->rows, sizeof(*node));
		*node = like;
		node->depth = parent->depth + 1;
		node->parent = parent;
		node->next = parent->children;
		parent->children = node;
		intmap_put(&builder->nodes, place, node);
	}
	node->ns += time->ns;
	node->sleep_ns += time->kind == PROFILE_SLEEP ? time->ns : 0;
	return node;
}

static void add_stack(struct tree_builder *builder, const struct row *group,
		      const struct stack_time *time)
{
	const struct flame_options *options = builder->options;
	struct flame_tree *tree = builder->tree;
	struct flame_node owner = { .key = group->id,
				    .name = group->name && *group->name ? group->name : "unnamed",
				    .id = options->by_thread ? group->tid : group->pid };
	struct flame_node *node = descend(builder, &tree->root, owner, time);
	uint32_t depth = shown_depth(time->stack);

	tree->root.ns += time->ns;
	tree->root.sleep_ns += time->kind == PROFILE_SLEEP ? time->ns : 0;
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t index = options->inverted ? i : depth - 1 - i;
		const struct callframe *frame = shown_frame(time->stack, index);
		struct flame_node like = { frame->function_id, frame->function, frame,
					   .id = NO_ID };

		node = descend(builder, node, like, time);
		if (index == time->stack->own && !frame_is_placeholder(frame))
			node->own_ns += time->ns;
	}
	node->self_ns += time->ns;
	tree->hint = tree->hint ?: time->stack->hint;
}

static int longest_first(const void *a, const void *b)
{
	const struct flame_node *x = *(struct flame_node *const *)a;
	const struct flame_node *y = *(struct flame_node *const *)b;

	if (x->ns != y->ns)
		return x->ns > y->ns ? -1 : 1;
	return strcmp(x->name, y->name) ?: (x->key > y->key) - (x->key < y->key);
}

static void sort_children(struct flame_node *parent, GPtrArray *scratch)
{
	struct flame_node **link = &parent->children;

	g_ptr_array_set_size(scratch, 0);
	for (struct flame_node *child = parent->children; child; child = child->next)
		g_ptr_array_add(scratch, child);
	g_ptr_array_sort(scratch, longest_first);
	for (guint i = 0; i < scratch->len; i++) {
		*link = scratch->pdata[i];
		link = &(*link)->next;
	}
	*link = NULL;
}

struct flame_tree *flame_tree_new(struct snapshot *snapshot, const struct flame_options *options)
{
	struct flame_tree *tree = g_new0(struct flame_tree, 1);
	struct tree_builder builder = { .tree = tree, .options = options };
	g_autoptr(GPtrArray) scratch = g_ptr_array_new();

	tree->root = (struct flame_node){ .name = "all", .id = NO_ID };
	/* SCOPE_NONE gives empty rows, which are then filled with groups. */
	tree->rows = rows_build(&table_stacks, snapshot, scope_of(SCOPE_NONE, 0));
	tree->rows->scope = options->scope;
	stack_groups_build(tree->rows, options->by_thread ? BY_THREAD : BY_PROCESS);
	for (uint32_t i = 0; i < tree->rows->count; i++) {
		const struct row *group = &tree->rows->row[i];

		if (options->marks && !marks_contain(options->marks, group))
			continue;

		g_autoptr(GArray) times = group_stack_times(snapshot, group->group, options->kinds);

		for (guint k = 0; k < times->len; k++)
			add_stack(&builder, group, &g_array_index(times, struct stack_time, k));
	}
	sort_children(&tree->root, scratch);
	intmap_for_each(entry, &builder.nodes)
		sort_children(entry->value, scratch);
	intmap_clear(&builder.nodes, NULL);
	return tree;
}

void flame_tree_free(struct flame_tree *tree)
{
	rows_free(tree->rows);
	g_free(tree);
}

void flame_path_set(GArray *path, const struct flame_node *node)
{
	g_array_set_size(path, node->depth);
	for (; node->parent; node = node->parent)
		g_array_index(path, uint64_t, node->depth - 1) = node->key;
}

const struct flame_node *flame_path_follow(const GArray *path, const struct flame_tree *tree)
{
	const struct flame_node *node = &tree->root;

	for (guint i = 0; i < path->len; i++) {
		const struct flame_node *child = node->children;

		while (child && child->key != g_array_index(path, uint64_t, i))
			child = child->next;
		if (!child)
			break;
		node = child;
	}
	return node;
}

static const struct flame_node *walk_past(const struct flame_node *node,
					  const struct flame_node *top)
{
	while (node != top && !node->next)
		node = node->parent;
	return node == top ? NULL : node->next;
}

const struct flame_node *flame_walk(const struct flame_node *node, const struct flame_node *top)
{
	return node->children ?: walk_past(node, top);
}

bool flame_is_within(const struct flame_node *node, const struct flame_node *top)
{
	while (node && node != top)
		node = node->parent;
	return node != NULL;
}

const struct flame_node *flame_hottest(const struct flame_node *top)
{
	const struct flame_node *hottest = top;

	for (const struct flame_node *node = top; node; node = flame_walk(node, top))
		if (node->own_ns > hottest->own_ns)
			hottest = node;
	return hottest;
}

bool flame_matches(const struct flame_node *node, const char *text)
{
	return *text && node->parent && strcasestr(node->name, text);
}

uint64_t flame_matching_ns(const struct flame_node *top, const char *text)
{
	uint64_t ns = 0;

	for (const struct flame_node *node = top; node;) {
		bool matches = flame_matches(node, text);

		ns += matches ? node->ns : 0;
		node = matches ? walk_past(node, top) : flame_walk(node, top);
	}
	return ns;
}
