/* SPDX-License-Identifier: MIT */
/*
 * GLib is not built with ThreadSanitizer, which so cannot see that every release of a counted box
 * comes before its last one. Linked in with --wrap, these tell it that and no more.
 */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

void __real_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear);
void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear);
void __wrap_g_atomic_rc_box_release(void *box);
void __wrap_g_ref_string_release(char *text);
const char *__tsan_default_suppressions(void);

static _Thread_local GDestroyNotify pending_clear;

static void clear_last(void *box)
{
	__tsan_acquire(box);
	if (pending_clear)
		pending_clear(box);
}

void __wrap_g_atomic_rc_box_release_full(void *box, GDestroyNotify clear)
{
	pending_clear = clear;
	__tsan_release(box);
	__real_g_atomic_rc_box_release_full(box, clear_last);
}

void __wrap_g_atomic_rc_box_release(void *box)
{
	__wrap_g_atomic_rc_box_release_full(box, NULL);
}

/* Such a string is a plain box, as long as it is not interned. */
void __wrap_g_ref_string_release(char *text)
{
	__wrap_g_atomic_rc_box_release_full(text, NULL);
}

/* liburcu frees a barrier on its own thread, by a count of its own. Our callbacks stay checked. */
const char *__tsan_default_suppressions(void)
{
	return "called_from_lib:liburcu-memb.so\n";
}
