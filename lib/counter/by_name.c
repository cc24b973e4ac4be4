/* SPDX-License-Identifier: MIT */
/*
 * Counters that are created at run time, for languages that cannot expand the macros. None is ever
 * freed, so no handle can dangle, and their list needs no lock that a fork could leave held.
 */
#include <tracetop/counter.h>

#include <errno.h>
#include <stdlib.h>

#include "counter/page.h"

struct named_counter {
	struct tracetop_counter counter;
	struct named_counter *older;
	unsigned int older_count;
	char provider[COUNTER_NAME_SIZE];
	char name[COUNTER_NAME_SIZE];
};

static struct named_counter *newest;

static void unload_all(void)
{
	for (struct named_counter *named = __atomic_load_n(&newest, __ATOMIC_ACQUIRE); named;
	     named = named->older)
		tracetop_counter_unload(&named->counter);
}

static struct named_counter *find(struct named_counter *named, const char *provider,
				  const char *name)
{
	while (named && (strcmp(named->name, name) != 0 || strcmp(named->provider, provider) != 0))
		named = named->older;
	return named;
}

/* Returns `named` once it is in the list, another of that name, or NULL if the list is full. */
static struct named_counter *find_or_insert(struct named_counter *named)
{
	/* Both acquires pair with the release of another thread's insertion. */
	named->older = __atomic_load_n(&newest, __ATOMIC_ACQUIRE);
	do {
		struct named_counter *found = find(named->older, named->provider, named->name);

		named->older_count = named->older ? named->older->older_count + 1 : 0;
		if (found || named->older_count == COUNTER_SLOTS - 1)
			return found;
	} while (!__atomic_compare_exchange_n(&newest, &named->older, named, false,
					      __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
	return named;
}

static bool is_valid_name(const char *name)
{
	return name && *name && strnlen(name, COUNTER_NAME_SIZE) < COUNTER_NAME_SIZE;
}

struct tracetop_counter *tracetop_counter_create(const char *provider, const char *name,
						 int64_t initial)
{
	if (!is_valid_name(provider) || !is_valid_name(name)) {
		errno = EINVAL;
		return NULL;
	}

	struct named_counter *named = calloc(1, sizeof(*named));

	if (!named)
		return NULL;
	named->counter.initial = initial;
	named->counter.provider = memcpy(named->provider, provider, strlen(provider) + 1);
	named->counter.name = memcpy(named->name, name, strlen(name) + 1);

	struct named_counter *listed = find_or_insert(named);

	if (listed == named) {
		tracetop_counter_load(&named->counter);
		/* Unlike a destructor, this runs while the LTTng provider is still registered. */
		if (!named->older)
			atexit(unload_all);
		return &named->counter;
	}
	free(named);
	if (!listed)
		errno = ENOSPC;
	return listed ? &listed->counter : NULL;
}

void tracetop_counter_increment(struct tracetop_counter *counter, int64_t amount)
{
	if (counter)
		tracetop_counter_add(counter, amount);
}
