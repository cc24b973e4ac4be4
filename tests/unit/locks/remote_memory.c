/* SPDX-License-Identifier: MIT */
/* Reads the test's own memory as that of another process. */
#include <elf.h>
#include <glib.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ingest/locks/hotspot.h"
#include "ingest/locks/remote_memory.h"

static void test_symbols_are_where_the_loader_put_them(void)
{
	uint64_t libc = remote_find_library(getpid(), "libc.so.6");

	g_assert_cmphex(remote_find_symbol(getpid(), libc, "gnu_get_libc_version"), ==,
			(uintptr_t)gnu_get_libc_version);
	g_assert_cmphex(remote_find_symbol(getpid(), libc, "gnu_get_libc"), ==, 0);
	g_assert_cmphex(remote_find_library(getpid(), "c.so.6"), ==, 0);
}

static void test_a_read_ends_with_the_mapping(void)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *memory =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char text[16];

	g_assert_cmpint(mprotect(memory + page, page, PROT_NONE), ==, 0);
	memset(memory, 'x', page);
	remote_read_text(getpid(), (uintptr_t)memory + page - 3, text, sizeof(text));
	g_assert_cmpstr(text, ==, "xxx");
	remote_read_text(getpid(), (uintptr_t)memory, text, sizeof(text));
	g_assert_cmpuint(strlen(text), ==, sizeof(text) - 1);
	g_assert_cmphex(remote_read_u64(getpid(), (uintptr_t)memory + page - 3), ==, 0);
	munmap(memory, 2 * page);
}

static void test_damaged_tables_give_no_symbol(void)
{
	struct image {
		Elf64_Ehdr header;
		Elf64_Phdr segment;
		Elf64_Dyn dynamic[2];
		uint32_t hash[8];
	} image = {
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
			    .e_phoff = offsetof(struct image, segment),
			    .e_phnum = UINT16_MAX },
		.segment = { .p_type = PT_DYNAMIC, .p_vaddr = offsetof(struct image, dynamic) },
		.dynamic = { { DT_HASH, { offsetof(struct image, hash) } } },
		/* One bucket, whose chain is a loop. */
		.hash = { 1, 2, 1, 1, 1 },
	};

	g_assert_cmphex(remote_find_symbol(getpid(), (uintptr_t)&image, "name"), ==, 0);
	image.hash[0] = 0;
	g_assert_cmphex(remote_find_symbol(getpid(), (uintptr_t)&image, "name"), ==, 0);
	image.dynamic[0].d_tag = DT_GNU_HASH;
	g_assert_cmphex(remote_find_symbol(getpid(), (uintptr_t)&image, "name"), ==, 0);
}

static void test_another_program_is_no_jvm(void)
{
	struct jvm_entry entry = { .local_pid = getpid(), .inner_tid = getpid() };

	g_assert_false(hotspot_read_layout(&entry));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/remote-memory/symbols", test_symbols_are_where_the_loader_put_them);
	g_test_add_func("/remote-memory/end-of-mapping", test_a_read_ends_with_the_mapping);
	g_test_add_func("/remote-memory/damaged-tables", test_damaged_tables_give_no_symbol);
	g_test_add_func("/remote-memory/no-jvm", test_another_program_is_no_jvm);
	return g_test_run();
}
