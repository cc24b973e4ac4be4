/* SPDX-License-Identifier: MIT */
/*
 * A bounded list of exits. Past its limit it keeps the newest that failed, the newest of the rest,
 * and those that lasted longest. The exit tracker owns it, on the capture thread.
 */
#pragma once

#include "state/public/snapshot.h"
#include "state/public/exit_report.h"

struct exit_list {
	GPtrArray *records;
	uint32_t limit; /* for each of the three */
	uint64_t left_out; /* of selected processes */
};

void exit_list_init(struct exit_list *list, uint32_t limit);
void exit_list_clear(struct exit_list *list);
void exit_list_empty(struct exit_list *list);
/* Takes a reference. */
void exit_list_add(struct exit_list *list, struct exit_record *record);
/* Gives the snapshot its own copy of the list. */
void exit_list_report(struct exit_list *list, struct snapshot *snapshot);
