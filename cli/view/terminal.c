#include "cli/view/terminal.h"

#include "common/base/clock.h"
#include "common/base/io.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <term.h>
#include <unistd.h>

/* term.h makes a macro of every capability's name. */
#undef lines

#define ESCAPE_DELAY_MS 25
#define REDRAW_KEY ('l' & 0x1f)

/* Pair N + 1 is colour N on the terminal's own background. */
enum {
	PLAIN_PAIRS = 8,
	PAIR_HEADING,
	PAIR_CURSOR
};

static const struct {
	wint_t code;
	int key;
} special_keys[] = {
	{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
	{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
	{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
	{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
	{ KEY_ENTER, PRESS_ENTER },   { KEY_BACKSPACE, PRESS_BACKSPACE },
};

static bool start_colours(void)
{
	if (!canvas_colour_wanted() || !has_colors() || start_color() == ERR ||
	    use_default_colors() == ERR)
		return false;
	for (int colour = 0; colour < PLAIN_PAIRS; colour++)
		init_pair((short)(colour + 1), (short)colour, -1);
	init_pair(PAIR_HEADING, COLOR_BLACK, COLOR_GREEN);
	init_pair(PAIR_CURSOR, COLOR_BLACK, COLOR_CYAN);
	return true;
}

static bool can_move_cursor(void)
{
	int status;

	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return false;
	bool can = tigetstr("cup") != NULL;

	del_curterm(cur_term);
	return can;
}

/* They stay blocked, so that a second Ctrl-C cannot cut the tidying up short. */
static int catch_signals(void)
{
	sigset_t leaving;

	sigemptyset(&leaving);
	sigaddset(&leaving, SIGINT);
	sigaddset(&leaving, SIGTERM);
	int fd = signalfd(-1, &leaving, SFD_CLOEXEC);

	if (fd >= 0)
		sigprocmask(SIG_BLOCK, &leaving, NULL);
	return fd;
}

bool terminal_open(struct terminal *terminal)
{
	*terminal = (struct terminal){ 0 };
	if (!isatty(STDOUT_FILENO) || !can_move_cursor())
		return false;
	// Standard input may be the profile.
	terminal->keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (terminal->keyboard)
		terminal->screen = newterm(NULL, stdout, terminal->keyboard);
	if (!terminal->screen) {
		terminal_close(terminal);
		return false;
	}
	terminal->signals = catch_signals();
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	terminal->colour = start_colours();
	return true;
}

void terminal_restore(void)
{
	if (stdscr && !isendwin())
		endwin();
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		fd_release(&terminal->signals);
		endwin();
		delscreen(terminal->screen);
	}
	if (terminal->keyboard && terminal->keyboard != stdin)
		fclose(terminal->keyboard);
	*terminal = (struct terminal){ 0 };
}

int terminal_width(const struct terminal *terminal)
{
	(void)terminal;
	return getmaxx(stdscr);
}

size_t terminal_height(const struct terminal *terminal)
{
	(void)terminal;
	return (size_t)getmaxy(stdscr);
}

static void set_style(const struct terminal *terminal, enum style style, enum bar bar)
{
	const struct look *look = &looks[style];
	attr_t attributes = look->underline ? A_UNDERLINE : A_NORMAL;
	int pair = look->colour + 1;

	if (bar == BAR_NONE)
		attributes |= (look->bold ? A_BOLD : A_NORMAL) | (look->dim ? A_DIM : A_NORMAL);
	else if (terminal->colour)
		pair = bar == BAR_CURSOR || style == STYLE_SORTED ? PAIR_CURSOR : PAIR_HEADING;
	else
		attributes |= bar == BAR_CURSOR ? A_REVERSE : A_BOLD;
	wattr_set(stdscr, attributes, (short)(terminal->colour ? pair : 0), NULL);
}

void terminal_show(const struct terminal *terminal, const struct canvas *canvas)
{
	int row = 0;

	werase(stdscr);
	VEC_EACH(line, &canvas->lines) {
		wmove(stdscr, row++, 0);
		VEC_EACH(run, &line->runs) {
			set_style(terminal, run->style, line->bar);
			waddstr(stdscr, run->text);
		}
		set_style(terminal, STYLE_PLAIN, line->bar);
		for (int column = line->width; line->bar && column < canvas->width; column++)
			waddch(stdscr, ' ');
	}
	wrefresh(stdscr);
}

static int translate(int kind, wint_t code)
{
	if (kind == OK && code == REDRAW_KEY) {
		clearok(curscr, true);
		return PRESS_NONE;
	}
	if (kind == OK)
		return code == '\b' ? PRESS_BACKSPACE : code == '\r' ? PRESS_ENTER : (int)code;
	for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_LEN(special_keys); i++)
		if (special_keys[i].code == code)
			return special_keys[i].key;
	return PRESS_NONE;
}

int terminal_read_key(const struct terminal *terminal, int64_t timeout_ns)
{
	struct pollfd inputs[] = { { .fd = fileno(terminal->keyboard), .events = POLLIN },
				   { .fd = terminal->signals, .events = POLLIN } };
	wint_t code = 0;
	int kind = wget_wch(stdscr, &code);

	if (kind != ERR)
		return translate(kind, code);
	// curses cannot tell a terminal that has gone from one on which no key was pressed.
	poll(inputs, ARRAY_LEN(inputs), (int)(MAX(timeout_ns, 0) / NS_PER_MS + 1));
	if (inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL) || inputs[1].revents)
		return PRESS_HANGUP;
	kind = wget_wch(stdscr, &code);
	return translate(kind, code);
}
