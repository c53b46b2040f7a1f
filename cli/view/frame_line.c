#include "cli/view/frame_line.h"

#include "common/base/text.h"

#include <inttypes.h>

#define SOURCE_COLUMN_MAX 64

void frame_lines_init(struct frame_lines *lines, const struct snapshot *answer, bool full_filenames)
{
	*lines = (struct frame_lines){ .answer = answer, .full_filenames = full_filenames };
	profile_init(&lines->profile);
	lines->process = (struct process){
		.start_ns = answer->start_ns,
		.own_root = answer->own_root,
		.pid = (int32_t)answer->pid,
		.uid = (uint32_t)answer->uid,
		.directory = profile_add_string(&lines->profile, answer->directory),
	};
	lines->process.command = profile_add_string(&lines->profile, answer->command);
}

void frame_lines_deinit(struct frame_lines *lines)
{
	code_cache_deinit(&lines->sources);
	profile_deinit(&lines->profile);
}

/* As it would be imported, where that can be told. */
static const char *shorten(const struct frame_lines *lines, const char *path)
{
	const char *directory = lines->answer->directory, *at;

	if (lines->full_filenames || *path != '/')
		return path;
	if ((at = strstr(path, "-packages/")))
		return at + strlen("-packages/");
	if ((at = strstr(path, "/lib/python3.")) && (at = strchr(at + strlen("/lib/"), '/')))
		return at + 1;
	if (strlen(directory) > 1 && text_starts_with(path, directory) &&
	    path[strlen(directory)] == '/')
		return path + strlen(directory) + 1;
	return text_basename(path);
}

static char *place_of(const struct frame_lines *lines, const struct snapshot_frame *frame)
{
	const char *file = frame->file, *library = frame->library;

	// A function without a name goes by its library and an offset.
	if (!*file && !lines->full_filenames &&
	    text_starts_with(frame->function, text_basename(library)))
		return xstrdup("");
	if (!*file)
		return xasprintf("(%s)", lines->full_filenames ? library : text_basename(library));
	if (!frame->line)
		return xasprintf("(%s)", shorten(lines, file));
	return xasprintf("(%s:%" PRId64 ")", shorten(lines, file), frame->line);
}

int frame_lines_source_column(const struct frame_lines *lines, const struct snapshot_stack *stack,
			      int indent)
{
	int widest = 0;

	VEC_EACH(frame, &stack->frames) {
		AUTO(mem_release) char *place = place_of(lines, frame);
		int width = canvas_measure(frame->function) + 1 + canvas_measure(place);

		if (!frame->is_native && width <= SOURCE_COLUMN_MAX)
			widest = MAX(widest, width);
	}
	return indent + widest + 2;
}

void frame_line_put(struct frame_lines *lines, struct canvas *canvas,
		    const struct snapshot_frame *frame, bool dim, int source_column)
{
	AUTO(mem_release) char *place = place_of(lines, frame);
	const char *file = frame->file, *source = frame->source;

	canvas_printf(canvas, dim ? STYLE_DIM : STYLE_PLAIN, "%s ", frame->function);
	canvas_put(canvas, dim ? STYLE_DIM : STYLE_PLACE, place);
	if (*file && !frame->is_native && !*source) {
		const struct code *code =
			code_get(&lines->sources, &lines->profile, file, &lines->process);

		source = code_statement(code, (int32_t)frame->line);
	}
	if (*source) {
		canvas_pad(canvas, MAX(source_column, canvas_column(canvas) + 2));
		canvas_put(canvas, STYLE_DIM, source);
	}
}
