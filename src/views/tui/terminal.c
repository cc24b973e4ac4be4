/* SPDX-License-Identifier: MIT */
#include "views/tui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 25
#define WHEEL_UP 64
#define ABORT_TRIES 20
#define ABORT_PAUSE_MS 10
/* Ends an escape sequence that was cut off. */
#define CANCEL "\030"

static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,	 SIGILL, SIGTRAP,
				     SIGSYS,  SIGXCPU, SIGUSR1, SIGUSR2, SIGALRM };

/* What terminal_abort() needs, since a signal handler or another thread may not call curses. */
static struct {
	atomic_bool armed;
	struct termios modes;
	char reset[256];
	struct sigaction previous[NSIG];
} crash_state;

struct terminal {
	SCREEN *curses;
	FILE *keyboard;
	int signal_fd;
	bool resized;
};

/* If the terminal does not read, what is queued for it is discarded to make room. */
static void write_reset(int fd)
{
	ssize_t length = (ssize_t)strlen(crash_state.reset);
	int flags = fcntl(fd, F_GETFL);

	fcntl(fd, F_SETFL, flags | O_NONBLOCK);
	for (int i = 0; i < ABORT_TRIES && write(fd, crash_state.reset, length) != length; i++) {
		tcflush(fd, TCOFLUSH);
		poll(NULL, 0, ABORT_PAUSE_MS);
	}
	fcntl(fd, F_SETFL, flags);
}

void terminal_abort(void)
{
	if (!atomic_exchange(&crash_state.armed, false))
		return;

	int terminal = dup(STDOUT_FILENO), sink = open("/dev/null", O_WRONLY | O_CLOEXEC);

	/* The main thread may be in the middle of a frame, which must not follow the reset. */
	if (terminal >= 0 && sink >= 0)
		dup2(sink, STDOUT_FILENO);
	if (terminal < 0)
		terminal = STDOUT_FILENO;
	write_reset(terminal);
	tcsetattr(terminal, TCSANOW, &crash_state.modes);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
	const struct sigaction *previous = &crash_state.previous[number];

	terminal_abort();
	sigaction(number, previous, NULL);
	if (previous->sa_flags & SA_SIGINFO)
		previous->sa_sigaction(number, info, context);
	else
		raise(number);
}

static void add_reset(const char *capability)
{
	const char *text = tigetstr(capability);

	if (!text || text == (char *)-1)
		return;

	g_autofree char *unpadded = g_strndup(text, strcspn(text, "$"));

	g_strlcat(crash_state.reset, unpadded, sizeof(crash_state.reset));
}

static void install_crash_handlers(void)
{
	struct sigaction action = { .sa_sigaction = on_fatal_signal,
				    .sa_flags = SA_SIGINFO | SA_ONSTACK };

	g_strlcpy(crash_state.reset, has_mouse() ? CANCEL "\033[?1006;1000l" : CANCEL,
		  sizeof(crash_state.reset));
	add_reset("sgr0");
	add_reset("cnorm");
	add_reset("rmkx");
	add_reset("rmcup");
	g_strlcat(crash_state.reset, "\r\n", sizeof(crash_state.reset));
	atomic_store(&crash_state.armed, true);
	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++) {
		int number = fatal_signals[i];

		sigaction(number, NULL, &crash_state.previous[number]);
		if (crash_state.previous[number].sa_handler != SIG_IGN)
			sigaction(number, &action, NULL);
	}
}

/* The older X10 mouse reports, which terminfo may ask for, end at column 223. */
static void set_sgr_mouse(bool on)
{
	if (has_mouse()) {
		fputs(on ? "\033[?1006h" : "\033[?1006l", stdout);
		fflush(stdout);
	}
}

static void do_nothing(int number G_GNUC_UNUSED)
{
}

/* Terminals send these whatever TERM says, and a plain entry such as vt100 lacks them. */
static void define_common_keys(void)
{
	static const struct {
		const char *sequence;
		int key;
	} keys[] = {
		{ "\033[A", KEY_UP },	    { "\033[B", KEY_DOWN },	 { "\033[C", KEY_RIGHT },
		{ "\033[D", KEY_LEFT },	    { "\033[H", KEY_HOME },	 { "\033[F", KEY_END },
		{ "\033OH", KEY_HOME },	    { "\033OF", KEY_END },	 { "\033[1~", KEY_HOME },
		{ "\033[4~", KEY_END },	    { "\033[5~", KEY_PPAGE },	 { "\033[6~", KEY_NPAGE },
		{ "\033[Z", KEY_BTAB },	    { "\033OP", KEY_F(1) },	 { "\033OQ", KEY_F(2) },
		{ "\033OR", KEY_F(3) },	    { "\033OS", KEY_F(4) },	 { "\033[21~", KEY_F(10) },
		{ "\033[1;2D", KEY_SLEFT }, { "\033[1;2C", KEY_SRIGHT },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (!key_defined(keys[i].sequence))
			define_key(keys[i].sequence, keys[i].key);
	}
}

enum terminfo_entry {
	TERMINFO_MISSING,
	TERMINFO_UNUSABLE, /* it cannot move the cursor */
	TERMINFO_USABLE,
};

static enum terminfo_entry look_up_type(const char *type)
{
	int status;

	/* A status of 1 with an error is a hardcopy terminal. */
	if (setupterm(type, STDOUT_FILENO, &status) != OK)
		return status == 1 ? TERMINFO_UNUSABLE : TERMINFO_MISSING;

	bool usable = tigetstr("cup");

	del_curterm(cur_term);
	return usable ? TERMINFO_USABLE : TERMINFO_UNUSABLE;
}

/*
 * ssh and sudo pass TERM on but not its terminfo entry. Such a terminal is taken for a member of
 * the family that its name starts with, or else for an xterm, which all recent ones emulate.
 */
char *terminal_choose_type(GError **error)
{
	const char *type = g_getenv("TERM") ?: "";
	enum terminfo_entry entry = *type ? look_up_type(type) : TERMINFO_UNUSABLE;

	if (entry == TERMINFO_USABLE)
		return g_strdup(type);
	if (entry == TERMINFO_UNUSABLE) {
		g_set_error(
			error, TRACETOP_ERROR, ERROR_FAILED,
			"cannot draw on a terminal of type '%s'; set TERM, to xterm for example, or use --batch",
			type);
		return NULL;
	}

	g_autofree char *family = g_strndup(type, strcspn(type, "-."));
	g_autofree char *colored = g_strconcat(family, "-256color", NULL);
	const char *const substitutes[] = { colored, family, "xterm-256color", "xterm", "vt100" };

	for (size_t i = 0; i < G_N_ELEMENTS(substitutes); i++)
		if (look_up_type(substitutes[i]) == TERMINFO_USABLE)
			return g_strdup(substitutes[i]);
	g_set_error(
		error, TRACETOP_ERROR, ERROR_FAILED,
		"terminfo has no entry for '%s', nor for xterm; install ncurses-base, or use --batch",
		type);
	return NULL;
}

static bool start_curses(struct terminal *terminal, const char *type, GError **error)
{
	sigset_t signals;

	/*
	 * Without a handler of ours curses adds its own, and discards a pending Ctrl-Z as it draws.
	 */
	signal(SIGTSTP, do_nothing);
	setlocale(LC_CTYPE, "");
	tcgetattr(STDOUT_FILENO, &crash_state.modes);
	terminal->curses = newterm(type, stdout, terminal->keyboard);
	if (!terminal->curses)
		return error_set(error, ERROR_FAILED, "cannot start curses; use --batch");

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	terminal->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	if (terminal->signal_fd < 0)
		return error_set(error, ERROR_FAILED, "cannot watch for signals: %s",
				 g_strerror(errno));
	return true;
}

struct terminal *terminal_open(const char *type, GError **error)
{
	struct terminal *terminal = g_new0(struct terminal, 1);

	terminal->signal_fd = -1;
	terminal->keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal->keyboard)
		g_set_error(error, TRACETOP_ERROR, ERROR_FAILED,
			    "there is no terminal to read keys from; use --batch");
	if (!terminal->keyboard || !start_curses(terminal, type, error)) {
		terminal_close(terminal);
		return NULL;
	}
	cbreak();
	noecho();
	nonl();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	leaveok(stdscr, TRUE);
	typeahead(-1);
	set_escdelay(ESCAPE_DELAY_MS);
	define_common_keys();
	mouseinterval(0);
	mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
	set_sgr_mouse(true);
	install_crash_handlers();
	return terminal;
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->curses) {
		set_sgr_mouse(false);
		endwin();
		atomic_store(&crash_state.armed, false);
		delscreen(terminal->curses);
	}
	if (terminal->signal_fd >= 0) {
		close(terminal->signal_fd);
		for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
			sigaction(fatal_signals[i], &crash_state.previous[fatal_signals[i]], NULL);
	}
	if (terminal->keyboard && terminal->keyboard != stdin)
		fclose(terminal->keyboard);
	g_free(terminal);
}

/* Restores the terminal and stops the process, as Ctrl-Z would. Returns after SIGCONT. */
static void suspend(void)
{
	sigset_t stop;

	set_sgr_mouse(false);
	endwin();
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	signal(SIGTSTP, SIG_DFL);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	signal(SIGTSTP, do_nothing);
}

static void handle_signals(struct terminal *terminal)
{
	struct signalfd_siginfo info;
	struct winsize size;

	while (read(terminal->signal_fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGTSTP)
			suspend();
	}
	/* After SIGSTOP, the shell has set its own modes. */
	reset_prog_mode();
	set_sgr_mouse(true);
	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
	terminal->resized = true;
}

int terminal_wait(struct terminal *terminal, const int *fds, size_t count, int timeout_ms)
{
	enum {
		KEYBOARD,
		DISPLAY,
		SIGNALS,
		OWN
	};
	struct pollfd polled[OWN + TERMINAL_WAIT_LIMIT] = {
		[KEYBOARD] = { .fd = fileno(terminal->keyboard), .events = POLLIN },
		[DISPLAY] = { .fd = STDOUT_FILENO },
		[SIGNALS] = { .fd = terminal->signal_fd, .events = POLLIN },
	};
	int ready = 0;

	g_assert(count <= TERMINAL_WAIT_LIMIT);
	for (size_t i = 0; i < count; i++)
		polled[OWN + i] = (struct pollfd){ .fd = fds[i], .events = POLLIN };
	if (poll(polled, OWN + count, timeout_ms) < 0)
		return errno == EINTR ? 0 : -1;
	if ((polled[KEYBOARD].revents | polled[DISPLAY].revents) & (POLLHUP | POLLERR | POLLNVAL))
		return -1;
	if (polled[SIGNALS].revents)
		handle_signals(terminal);
	for (size_t i = 0; i < count; i++)
		ready |= !!polled[OWN + i].revents << i;
	return ready;
}

static bool read_mouse(struct terminal_input *input)
{
	MEVENT event;

	if (getmouse(&event) != OK)
		return false;
	if (event.bstate & BUTTON1_PRESSED)
		*input = (struct terminal_input){ .type = INPUT_CLICK, .y = event.y, .x = event.x };
	else if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
		*input = (struct terminal_input){ .type = INPUT_WHEEL,
						  .y = event.bstate & BUTTON4_PRESSED ? -1 : 1 };
	else
		return false;
	return true;
}

/* "<0;12;5M": a mouse report that curses decodes only where terminfo says to expect it. */
static bool parse_mouse(const char *sequence, struct terminal_input *input)
{
	g_auto(GStrv) parts = g_strsplit_set(sequence, "<;M", -1);
	guint64 numbers[3];

	if (*sequence != '<' || g_strv_length(parts) != 5)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
		if (!g_ascii_string_to_unsigned(parts[i + 1], 10, 0, SHRT_MAX, &numbers[i], NULL))
			return false;
	}
	if (numbers[0] == WHEEL_UP || numbers[0] == WHEEL_UP + 1)
		*input = (struct terminal_input){ .type = INPUT_WHEEL,
						  .y = numbers[0] == WHEEL_UP ? -1 : 1 };
	else
		*input = (struct terminal_input){ .type = INPUT_CLICK,
						  .y = (int)numbers[2] - 1,
						  .x = (int)numbers[1] - 1 };
	return input->type == INPUT_WHEEL || !numbers[0];
}

/* Reads what follows an Esc, so that an unknown sequence's bytes do not act as keys. */
static bool read_escape(struct terminal_input *input)
{
	char sequence[32] = "";
	int byte = getch();

	if (byte != '[') {
		if (byte != ERR)
			ungetch(byte);
		return true;
	}
	timeout(ESCAPE_DELAY_MS);
	for (size_t i = 0; i + 1 < sizeof(sequence) && (byte = getch()) != ERR; i++) {
		sequence[i] = (char)byte;
		if (byte >= '@')
			break;
	}
	nodelay(stdscr, TRUE);
	return parse_mouse(sequence, input);
}

bool terminal_read(struct terminal *terminal, struct terminal_input *input)
{
	int key = terminal->resized ? KEY_RESIZE : getch();

	terminal->resized = false;
	*input = (struct terminal_input){ .type = key == KEY_RESIZE ? INPUT_RESIZE : INPUT_KEY,
					  .key = key };
	if ((key == KEY_MOUSE && !read_mouse(input)) || (key == '\033' && !read_escape(input)))
		input->type = INPUT_IGNORED;
	return key != ERR;
}
