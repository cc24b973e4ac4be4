/* SPDX-License-Identifier: MIT */
#include "state/public/wait_chain.h"

#include <string.h>

#include "base/label.h"
#include "state/public/callstack.h"

struct wait_chain *wait_chain_new(const struct wait_link *links, uint8_t length,
				  const struct wait_root *root)
{
	struct wait_chain *chain = g_malloc(sizeof(*chain) + length * sizeof(*links));

	chain->root = *root;
	chain->length = length;
	label_ref(root->name);
	callstack_ref(root->stack);
	memcpy(chain->links, links, length * sizeof(*links));
	for (uint8_t i = 0; i < length; i++) {
		label_ref(links[i].on);
		callstack_ref(links[i].stack);
	}
	return chain;
}

void wait_chain_free(struct wait_chain *chain)
{
	if (!chain)
		return;
	label_unref(chain->root.name);
	callstack_unref(chain->root.stack);
	for (uint8_t i = 0; i < chain->length; i++) {
		label_unref(chain->links[i].on);
		callstack_unref(chain->links[i].stack);
	}
	g_free(chain);
}

size_t wait_chain_size(const struct wait_chain *chain)
{
	return chain ? sizeof(*chain) + chain->length * sizeof(*chain->links) : 0;
}

const char *wait_evidence_name(enum wait_evidence evidence)
{
	static const char *const names[WAIT_EVIDENCE_COUNT] = {
		[WAIT_LOCK] = "lock",	    [WAIT_KERNEL_LOCK] = "kernel-lock",
		[WAIT_PAUSE] = "pause",	    [WAIT_REPLY] = "reply",
		[WAIT_UNREAD] = "unread",   [WAIT_WRITE] = "write",
		[WAIT_ACCEPT] = "accept",   [WAIT_CONNECT] = "connect",
		[WAIT_RHYTHM] = "rhythm",   [WAIT_WAKER] = "waker",
		[WAIT_STOPPED] = "stopped", [WAIT_DEADLOCK] = "deadlock",
	};

	return names[evidence];
}

const char *wait_root_kind_name(const struct wait_root *root)
{
	if (root->kind == ROOT_ADDRESS)
		return "address";
	return root->kind == ROOT_DEADLOCK ? "deadlock" : actor_kind_name(root->actor.kind);
}

const char *wait_root_state_name(const struct wait_root *root)
{
	static const char *const names[] = {
		[STATE_RUNNING] = "running",   [STATE_WAITING] = "waiting",
		[STATE_SLEEPING] = "sleeping", [STATE_BLOCKED] = "blocked",
		[STATE_EXITED] = "exited",     [STATE_STOPPED] = "stopped",
	};

	return names[root->state];
}
