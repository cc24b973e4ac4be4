/* SPDX-License-Identifier: MIT */
/*
 * The unwinder under changing address spaces and hostile files. Its processes do not exist: each is
 * made of side-band records that map a copy of this program.
 */
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "own_code.h"
#include "symbols/address_space.h"
#include "symbols/parser/frame_cursor.h"

/* Above PID_MAX_LIMIT, so that /proc has no such process. */
#define PID 5000000
#define BASE UINT64_C(0x10000000)

struct fixture {
	struct unwinder *unwinder;
	char *folder;
	char *image;
	size_t size;
};

int charge(void);
int charge(void)
{
	return 1;
}

int refund(void);
int refund(void)
{
	return 2;
}

static void set_up(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);

	fixture->unwinder = unwinder_new(false);
	fixture->folder = g_dir_make_tmp("tracetop-test-XXXXXX", NULL);
	g_assert_true(g_file_get_contents(self, &fixture->image, &fixture->size, NULL));
}

static void tear_down(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
	g_autoptr(GDir) folder = g_dir_open(fixture->folder, 0, NULL);

	g_assert_null(unwinder_next_notice(fixture->unwinder));
	unwinder_free(fixture->unwinder);
	for (const char *name; (name = g_dir_read_name(folder));) {
		g_autofree char *path = g_build_filename(fixture->folder, name, NULL);

		g_unlink(path);
	}
	g_rmdir(fixture->folder);
	g_free(fixture->folder);
	g_free(fixture->image);
}

/* Writes the fixture's image under that name, and has the process execute it. Returns the time. */
static uint64_t execute(struct fixture *fixture, pid_t pid, const char *name)
{
	g_autofree char *path = g_build_filename(fixture->folder, name, NULL);
	struct stat status;

	g_assert_true(g_file_set_contents_full(path, fixture->image, (gssize)fixture->size,
					       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	g_assert_cmpint(stat(path, &status), ==, 0);

	/* A file must be older than its mapping, whatever the wall clock does meanwhile. */
	uint64_t time_ns = clock_now_ns() + 60 * NS_PER_S;

	unwinder_note_exec(fixture->unwinder, pid, time_ns);
	unwinder_note_mmap(fixture->unwinder, pid, time_ns,
			   &(struct code_mapping){ BASE, 1 << 30, 0, status.st_ino, path });
	return time_ns;
}

/* The innermost frame of a thread that is about to run the function. */
static const struct named_frame *frame_at(struct fixture *fixture, pid_t pid, uint64_t time_ns,
					  int (*function)(void))
{
	struct user_registers registers = { .pc = BASE + own_place((uintptr_t)function).offset };

	user_registers_set(&registers, NATIVE_SP, 0x7000);

	const struct named_stack *stack =
		unwinder_unwind(fixture->unwinder,
				&(struct raw_stack){ pid, pid, time_ns, .registers = &registers });

	g_assert_cmpuint(stack->count, >, 0);
	return stack->frames;
}

static void test_stacks_behind_the_records(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
	uint64_t first_ns = execute(fixture, PID, "first");

	unwinder_note_fork(fixture->unwinder, PID + 1, first_ns + 1, PID);

	uint64_t second_ns = execute(fixture, PID, "second");

	unwinder_note_exit(fixture->unwinder, PID, second_ns + 1);
	g_assert_true(g_str_has_suffix(frame_at(fixture, PID, first_ns, charge)->binary, "/first"));
	g_assert_true(
		g_str_has_suffix(frame_at(fixture, PID, second_ns, charge)->binary, "/second"));
	g_assert_true(
		g_str_has_suffix(frame_at(fixture, PID + 1, second_ns, charge)->binary, "/first"));
	g_assert_cmpstr(frame_at(fixture, PID + 1, second_ns, charge)->function, ==, "charge");
	g_assert_cmpstr(frame_at(fixture, PID + 2, second_ns, charge)->binary, ==, "[unknown]");
}

/* A file that shrinks under the parser's mapping gives it SIGBUS. `cp` over a library does that. */
static void test_file_crashes_parser(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
	g_autofree char *path = g_build_filename(fixture->folder, "shrinking", NULL);
	uint64_t time_ns = execute(fixture, PID, "shrinking");

	g_assert_cmpstr(frame_at(fixture, PID, time_ns, charge)->function, ==, "charge");

	pid_t first = unwinder_parser_pid(fixture->unwinder);

	g_assert_cmpint(truncate(path, 4096), ==, 0);
	g_assert_true(g_str_has_prefix(frame_at(fixture, PID, time_ns, refund)->function,
				       "shrinking+0x"));
	g_assert_cmpint(unwinder_parser_pid(fixture->unwinder), !=, first);

	g_autofree char *notice = unwinder_next_notice(fixture->unwinder);

	g_assert_true(g_pattern_match_simple("showing addresses for */shrinking: *ended", notice));
	time_ns = execute(fixture, PID + 1, "sound");
	g_assert_cmpstr(frame_at(fixture, PID + 1, time_ns, refund)->function, ==, "refund");
}

/* Whatever becomes of the parser, each stack gets an answer. */
static void test_damaged_files(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	const Elf64_Ehdr *header = (const void *)fixture->image;
	size_t sections = header->e_shoff;

	for (int round = 0; round < 20; round++) {
		g_autofree char *name = g_strdup_printf("damaged-%d", round);

		for (int i = 0; i < 8; i++)
			fixture->image[g_rand_int_range(random, (int)sections,
							(int)fixture->size)] =
				(char)g_rand_int(random);

		uint64_t time_ns = execute(fixture, PID + round, name);
		g_autofree char *path = g_build_filename(fixture->folder, name, NULL);

		g_assert_cmpstr(frame_at(fixture, PID + round, time_ns, charge)->binary, ==, path);
		g_unlink(path);
	}
	for (char *notice; (notice = unwinder_next_notice(fixture->unwinder)); g_free(notice))
		g_test_message("%s", notice);
}

static uint64_t parser_size(const struct fixture *fixture)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%d/statm", unwinder_parser_pid(fixture->unwinder));
	g_autofree char *statm = NULL;

	g_assert_true(g_file_get_contents(path, &statm, NULL, NULL));
	return g_ascii_strtoull(statm, NULL, 10) * getpagesize();
}

/* The files are sparse, and so large that the parser's size tells how many it holds. */
static void test_storm_of_binaries(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
	const int64_t file_bytes = 32 << 20;
	uint64_t first_size = 0;

	fixture->size = 4096;
	for (int i = 0; i < 1500; i++) {
		g_autofree char *name = g_strdup_printf("%d", i);
		g_autofree char *path = g_build_filename(fixture->folder, name, NULL);
		uint64_t time_ns = execute(fixture, PID + i, name);

		g_assert_cmpint(truncate(path, file_bytes), ==, 0);
		frame_at(fixture, PID + i, time_ns, charge);
		first_size = first_size ?: parser_size(fixture);
	}
	g_assert_cmpuint(parser_size(fixture), >, first_size + 100 * file_bytes);
	g_assert_cmpuint(parser_size(fixture), <, first_size + 300 * file_bytes);
}

static void test_storm_of_processes(void)
{
	struct address_spaces spaces = { 0 };
	uint64_t now_ns = clock_now_ns();

	for (int i = 0; i < 50000; i++) {
		address_spaces_exec(&spaces, PID + i, now_ns);
		for (uint64_t k = 1; k <= 10; k++)
			address_spaces_mmap(&spaces, PID + i, now_ns,
					    &(struct code_mapping){ k * BASE, 4096, 0, k, "/lib" });
		g_assert_cmpuint(spaces.by_pid.count, <=, 16384);
		g_assert_cmpuint(spaces.mapping_count, <=, 128 << 10);
	}
	address_spaces_clear(&spaces);
	g_assert_cmpuint(spaces.mapping_count, ==, 0);
}

/* A leaf that has not saved its link register, and then a signed return address in a frame. */
static void test_arm64_steps(void)
{
	const uint64_t words[] = { 0, 0, 0x7040, UINT64_C(0x002a000000400200) };
	struct user_registers registers = { .pc = 0x400000 };
	struct frame_cursor cursor;

	user_registers_set(&registers, ARM64_SP, 0x7000);
	user_registers_set(&registers, ARM64_FP, 0x7010);
	user_registers_set(&registers, ARM64_LR, 0x400100);
	frame_cursor_init(&cursor, EM_AARCH64, &registers,
			  (struct byte_range){ (const uint8_t *)words, sizeof(words) });

	struct frame_cursor leaf = cursor;

	g_assert_cmpint(frame_cursor_step_go(&leaf, 0), ==, STEP_MOVED);
	g_assert_cmphex(leaf.registers.pc, ==, 0x400100);
	g_assert_cmpint(frame_cursor_step_go(&leaf, 0), ==, STEP_FAILED);
	g_assert_cmpint(frame_cursor_step_by_frame_pointer(&cursor), ==, STEP_MOVED);
	g_assert_cmphex(cursor.registers.pc, ==, 0x400200);
	g_assert_cmpint(frame_cursor_step_by_frame_pointer(&cursor), ==, STEP_FAILED);
}

static void add(const char *path, void (*test)(struct fixture *, const void *))
{
	g_test_add(path, struct fixture, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	add("/unwinder/stacks-behind-the-records", test_stacks_behind_the_records);
	add("/unwinder/file-crashes-parser", test_file_crashes_parser);
	add("/unwinder/damaged-files", test_damaged_files);
	add("/unwinder/storm-of-binaries", test_storm_of_binaries);
	g_test_add_func("/unwinder/storm-of-processes", test_storm_of_processes);
	g_test_add_func("/unwinder/arm64-steps", test_arm64_steps);
	return g_test_run();
}
