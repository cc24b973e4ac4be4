/* SPDX-License-Identifier: MIT */
/* An i386 program without a C library: 50 getpid calls, 3 writes of 5 bytes, a sleep of 1 s. */

static void call(int number, long first, long second, long third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory");
}

void _start(void);

void _start(void)
{
	static const int duration[] = { 1, 0 };

	for (int i = 0; i < 50; i++)
		call(20, 0, 0, 0);
	for (int i = 0; i < 3; i++)
		call(4, 1, (long)"text\n", 5);
	call(162, (long)duration, 0, 0);
	call(1, 0, 0, 0);
}
