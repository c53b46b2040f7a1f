#include "cli/view/canvas.h"

#include "common/base/text.h"

#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define FIELD_VALUE_COLUMN 12
#define ELLIPSIS "…"

enum colour {
	OWN = -1,
	RED = 1,
	GREEN,
	YELLOW,
	BLUE,
	MAGENTA,
	CYAN
};

const struct look looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { .colour = OWN },
	[STYLE_DIM] = { .colour = OWN, .dim = true },
	[STYLE_BOLD] = { .colour = OWN, .bold = true },
	[STYLE_HEADING] = { .colour = OWN, .bold = true },
	[STYLE_SORTED] = { .colour = OWN, .bold = true, .underline = true },
	[STYLE_PLACE] = { .colour = CYAN },
	[STYLE_GOOD] = { .colour = GREEN },
	[STYLE_WARM] = { .colour = YELLOW },
	[STYLE_HOT] = { .colour = RED, .bold = true },
	[STYLE_KEY] = { .colour = CYAN, .bold = true },
};

/* Steps over a character of printable text, and gives its width. */
static int step(const char **text)
{
	uint32_t point = '?';
	size_t len = text_decode(*text, &point);
	int width = wcwidth((wchar_t)point);

	*text += MAX(len, 1);
	return width < 0 ? 1 : width;
}

static int width_of(const char *printable)
{
	int width = 0;

	while (*printable)
		width += step(&printable);
	return width;
}

/* The end of the longest start of the text that fits. */
static const char *end_within(const char *text, int width)
{
	for (const char *next = text; *text; text = next)
		if ((width -= step(&next)) < 0)
			break;
	return text;
}

int canvas_measure(const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);

	return width_of(printable);
}

char *canvas_fit(const char *text, int width, bool keep_end)
{
	AUTO(mem_release) char *printable = text_printable(text);
	const char *at = printable;
	int left = width_of(printable);

	if (left <= width)
		return xstrdup(printable);
	if (width < 1)
		return xstrdup("");
	if (!keep_end)
		return xasprintf("%.*s" ELLIPSIS, (int)(end_within(at, width - 1) - at), at);
	while (left > width - 1)
		left -= step(&at);
	return xasprintf(ELLIPSIS "%s", at);
}

struct canvas canvas_for(FILE *out)
{
	const char *setting = getenv("COLUMNS");
	long width = setting ? strtol(setting, NULL, 10) : 0;
	struct winsize size;

	if (width <= 0 && ioctl(fileno(out), TIOCGWINSZ, &size) == 0)
		width = size.ws_col;
	return (struct canvas){ .width = width > 0 ? (int)MIN(width, CANVAS_UNBOUNDED)
						   : CANVAS_UNBOUNDED };
}

void canvas_deinit(struct canvas *canvas)
{
	VEC_EACH(line, &canvas->lines) {
		VEC_EACH(run, &line->runs)
			free(run->text);
		vec_deinit(&line->runs);
	}
	vec_deinit(&canvas->lines);
}

void canvas_line(struct canvas *canvas, enum bar bar)
{
	vec_push(&canvas->lines, (struct canvas_line){ .bar = bar });
}

int canvas_column(const struct canvas *canvas)
{
	return canvas->lines.items[canvas->lines.len - 1].width;
}

void canvas_put(struct canvas *canvas, enum style style, const char *text)
{
	struct canvas_line *line = &canvas->lines.items[canvas->lines.len - 1];
	char *fitted = canvas_fit(text, canvas->width - line->width, false);

	line->width += width_of(fitted);
	vec_push(&line->runs, (struct run){ style, fitted });
}

void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...)
{
	AUTO(mem_release) char *text = NULL;
	va_list args;

	va_start(args, format);
	text = xvasprintf(format, args);
	va_end(args);
	canvas_put(canvas, style, text);
}

void canvas_field(struct canvas *canvas, const char *label)
{
	canvas_line(canvas, BAR_NONE);
	canvas_printf(canvas, STYLE_DIM, "  %s", label);
	canvas_pad(canvas, FIELD_VALUE_COLUMN);
}

void canvas_pad(struct canvas *canvas, int column)
{
	int missing = MIN(column, canvas->width) - canvas_column(canvas);

	if (missing > 0)
		canvas_printf(canvas, STYLE_PLAIN, "%*s", missing, "");
}

void canvas_wrap(struct canvas *canvas, enum style style, const char *text)
{
	AUTO(mem_release) char *printable = text_printable(text);
	int indent = canvas_column(canvas);

	for (const char *at = printable;;) {
		const char *end = end_within(at, canvas->width - indent);
		const char *space = *end ? memrchr(at, ' ', (size_t)(end - at) + 1) : NULL;

		if (space && space > at)
			end = space;
		canvas_printf(canvas, style, "%.*s", (int)(end - at), at);
		if (!*end || end == at)
			return;
		at = end + strspn(end, " ");
		canvas_line(canvas, BAR_NONE);
		canvas_pad(canvas, indent);
	}
}

bool canvas_colour_wanted(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return !(refusal && *refusal) && !(terminal && text_equal(terminal, "dumb"));
}

static void put_styled(struct buffer *out, const struct run *run)
{
	const struct look *look = &looks[run->style];

	buffer_printf(out, "\033[0%s%s%s", look->bold ? ";1" : "", look->dim ? ";2" : "",
		      look->underline ? ";4" : "");
	if (look->colour != OWN)
		buffer_printf(out, ";3%d", look->colour);
	buffer_printf(out, "m%s\033[0m", run->text);
}

void canvas_print(const struct canvas *canvas, FILE *out)
{
	bool colour = isatty(fileno(out)) && canvas_colour_wanted();

	VEC_EACH(line, &canvas->lines) {
		AUTO(buffer_deinit) struct buffer text = { 0 };

		VEC_EACH(run, &line->runs) {
			if (colour && run->style != STYLE_PLAIN && *run->text)
				put_styled(&text, run);
			else
				buffer_puts(&text, run->text);
		}
		while (text.len && text.data[text.len - 1] == ' ')
			text.len--;
		fprintf(out, "%.*s\n", (int)text.len, text.len ? text.data : "");
	}
}
