/* SPDX-License-Identifier: MIT */
/*
 * Decides which threads the user asked about: those named by --pid, --comm or COMMAND and their
 * descendants, and those of --user and --cgroup. The result is kept in the model's threads, on the
 * capture thread.
 */
#pragma once

#include "state/model/traced_thread.h"

bool selection_takes_all(const struct state_config *config);
/* Call it after a change to the thread's ids, name, process or cgroup. */
void selection_check(struct model *model, struct thread *thread);
/* Call it after a change to the process's user, or to that user's name. */
void selection_check_user(struct model *model, struct process *process);
/* Selects the descendants whose fork was not seen: a listing can give a child before its parent. */
void selection_spread(struct model *model);
/* The last reading of a counter can come after its process is gone, and must still be selected. */
void selection_remember(struct model *model, const struct thread *removed);
/* See state_select_pid(), state_selects() and state_has_cgroup(). */
void selection_add_pid(struct model *model, int32_t pid);
bool selection_matches(const struct model *model, int32_t local_pid, const char *comm);
bool selection_has_cgroup(const struct model *model, const char *path);
