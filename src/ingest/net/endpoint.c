/* SPDX-License-Identifier: MIT */
#include "ingest/net/endpoint.h"

#include <arpa/inet.h>
#include <glib.h>
#include <string.h>

#include "base/label.h"

#define IPV4_PREFIX 0xffff

uint64_t endpoint_hash(uint64_t hash, const struct inet_endpoint *endpoint)
{
	const __u32 *words = endpoint->address;

	hash = socket_hash(hash, (uint64_t)words[0] << 32 | words[1]);
	hash = socket_hash(hash, (uint64_t)words[2] << 32 | words[3]);
	return socket_hash(hash, endpoint->port);
}

bool endpoint_is_ipv4(const struct inet_endpoint *endpoint)
{
	const __u32 *words = endpoint->address;

	return !words[0] && !words[1] && ntohl(words[2]) == IPV4_PREFIX;
}

bool endpoint_is_loopback(const struct inet_endpoint *endpoint)
{
	if (endpoint_is_ipv4(endpoint))
		return ntohl(endpoint->address[3]) >> 24 == IN_LOOPBACKNET;
	return !memcmp(endpoint->address, &in6addr_loopback, sizeof(endpoint->address));
}

bool endpoint_same_host(const struct inet_endpoint *a, const struct inet_endpoint *b)
{
	return !memcmp(a->address, b->address, sizeof(a->address));
}

struct inet_endpoint endpoint_wildcard(bool ipv4, uint32_t port)
{
	return (struct inet_endpoint){ { 0, 0, ipv4 ? htonl(IPV4_PREFIX) : 0, 0 }, port };
}

bool endpoint_is_wildcard(const struct inet_endpoint *endpoint)
{
	struct inet_endpoint wildcard = endpoint_wildcard(endpoint_is_ipv4(endpoint), 0);

	return endpoint_same_host(endpoint, &wildcard);
}

char *endpoint_text(const struct inet_endpoint *endpoint)
{
	bool ipv4 = endpoint_is_ipv4(endpoint);
	char host[INET6_ADDRSTRLEN];

	inet_ntop(ipv4 ? AF_INET : AF_INET6, &endpoint->address[ipv4 ? 3 : 0], host, sizeof(host));
	return g_strdup_printf(ipv4 ? "%s:%u" : "[%s]:%u", host, endpoint->port);
}

char *unix_name_label(const struct named_socket_record *record)
{
	char name[SOCKET_NAME_BYTES + 1] = "";
	size_t length = MIN(record->socket.name_length, SOCKET_NAME_BYTES);

	memcpy(name, record->name, length);
	/* As in /proc/net/unix, every NUL of an abstract name is an @, but padding is dropped. */
	if (!name[0]) {
		while (length > 1 && !name[length - 1])
			length--;
		for (size_t i = 0; i < length; i++)
			name[i] = (char)(name[i] ?: '@');
	}
	return label_new(name);
}
