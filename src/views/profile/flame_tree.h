/* SPDX-License-Identifier: MIT */
/*
 * The stacks of a scope merged into a tree: its processes or threads, and then their frames from
 * the outermost in. The tree holds a reference to its snapshot. Main thread only.
 */
#pragma once

#include "views/profile/group_stacks.h"

struct flame_node {
	uint64_t key; /* tells it from its siblings, and is the same in every snapshot */
	const char *name; /* raw bytes */
	const struct callframe *frame; /* NULL for the root, a process or a thread */
	int32_t id; /* the pid or tid of such a node, or NO_ID */
	uint32_t depth; /* the root's is 0 */
	uint64_t ns; /* with its children's */
	uint64_t sleep_ns; /* the part of that asleep */
	uint64_t self_ns; /* the part of that in no child */
	uint64_t own_ns; /* the part for which it is the callstack_own_frame() */
	struct flame_node *parent;
	struct flame_node *children; /* the longest first */
	struct flame_node *next;
};

struct flame_options {
	struct scope scope;
	unsigned int kinds; /* PROFILE_KINDS_* */
	bool by_thread;
	bool inverted; /* a node's children are its callers */
	const GArray *marks; /* if not NULL, only the marked processes or threads count */
};

struct flame_tree {
	struct flame_node root;
	const char *hint; /* on how to get missing names, or NULL */
	struct rows *rows; /* they own the nodes */
};

struct flame_tree *flame_tree_new(struct snapshot *snapshot, const struct flame_options *options);
void flame_tree_free(struct flame_tree *tree);

/* A path is an array of keys from below the root, and finds the same node in another snapshot. */
void flame_path_set(GArray *path, const struct flame_node *node);
/* The node at the path's end, or the last one on the way that the tree has. */
const struct flame_node *flame_path_follow(const GArray *path, const struct flame_tree *tree);

/* The node after this one in a depth-first walk of `top`, or NULL at its end. */
const struct flame_node *flame_walk(const struct flame_node *node, const struct flame_node *top);
/* Whether the node is `top` or below it. */
bool flame_is_within(const struct flame_node *node, const struct flame_node *top);
/* Where the program's own code has most time, within `top`. */
const struct flame_node *flame_hottest(const struct flame_node *top);

/* Whether the name has `text` in it, in any letter case. Empty text matches nothing. */
bool flame_matches(const struct flame_node *node, const char *text);
/* The time of the stacks within `top` that have a match. */
uint64_t flame_matching_ns(const struct flame_node *top, const char *text);
