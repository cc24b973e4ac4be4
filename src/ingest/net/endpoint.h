/* SPDX-License-Identifier: MIT */
/* Tests, hashes and prints the addresses in socket records. It keeps no state. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ingest/net/socket_record.h"

static inline uint64_t socket_hash(uint64_t hash, uint64_t value)
{
	hash = (hash * UINT64_C(0xff51afd7ed558ccd) + value + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 29;
}

uint64_t endpoint_hash(uint64_t hash, const struct inet_endpoint *endpoint);
bool endpoint_is_loopback(const struct inet_endpoint *endpoint);
bool endpoint_is_ipv4(const struct inet_endpoint *endpoint);
bool endpoint_same_host(const struct inet_endpoint *a, const struct inet_endpoint *b);
/* 0.0.0.0 or ::, with this port. */
struct inet_endpoint endpoint_wildcard(bool ipv4, uint32_t port);
bool endpoint_is_wildcard(const struct inet_endpoint *endpoint);

/* "127.0.0.1:5432" or "[::1]:53". The caller frees it. */
char *endpoint_text(const struct inet_endpoint *endpoint);
/* A Unix socket's path, or "@" and its abstract name, as a label. */
char *unix_name_label(const struct named_socket_record *record);
