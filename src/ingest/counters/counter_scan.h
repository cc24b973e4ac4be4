/* SPDX-License-Identifier: MIT */
/*
 * Searches /proc for counter pages that were not sent to tracetop's socket: once in every process,
 * and slowly again in those that cannot reach the socket, as in a container. The counter finder
 * owns it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `fd` is an O_PATH descriptor of something with a page's name, and is the callee's to close. */
typedef void counter_scan_found(void *context, int fd, int32_t pid);

struct counter_scan;

/* `listening` says whether processes of our own namespaces can send us their pages. */
struct counter_scan *counter_scan_new(bool listening, counter_scan_found *found, void *context);
void counter_scan_free(struct counter_scan *scan);

/* Queues the next second's work. */
void counter_scan_plan(struct counter_scan *scan);
/* Does under a millisecond of it, and returns whether there is more. */
bool counter_scan_step(struct counter_scan *scan);

/* A process's id in its own pid namespace, or 0 if it has gone. */
int32_t counter_scan_inner_pid(int32_t pid);
