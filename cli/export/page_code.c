#include "cli/export/page_code.h"

#include "cli/export/markup.h"

/* The source that goes into the page: this many lines on each side of a sampled one. */
#define CONTEXT_LINES 5

struct page_file {
	struct export_source source;
	bool *is_shown; /* for each line, from 0; NULL until the file is looked up */
};

void page_code_init(struct page_code *code)
{
	*code = (struct page_code){ 0 };
	profile_init(&code->tables);
	// Grouping frames asks for a thread, whichever it is.
	profile_add_thread(&code->tables,
			   (struct thread){ .process = profile_add_process(
						    &code->tables, (struct process){ 0 }) });
}

void page_code_deinit(struct page_code *code)
{
	profile_deinit(&code->tables);
	vec_deinit(&code->runners);
}

uint32_t page_code_string(struct page_code *code, const struct profile *from, uint32_t id)
{
	return profile_add_string(&code->tables, profile_string(from, id));
}

struct page_copier page_copier_for(struct page_code *code, const struct profile *from)
{
	return (struct page_copier){ code, from,
				     xcalloc(intern_count(&from->stacks), sizeof(uint32_t)) };
}

void page_copier_deinit(struct page_copier *copier)
{
	free(copier->copies);
}

uint32_t page_copier_frame(struct page_copier *copier, uint32_t id, uint32_t thread)
{
	struct page_code *code = copier->code;
	const struct profile *from = copier->from;
	const struct frame *frame = profile_frame(from, id);
	struct function function = *profile_function(from, frame->function);

	function.name = page_code_string(code, from, function.name);
	function.file = page_code_string(code, from, function.file);
	function.library = page_code_string(code, from, function.library);
	uint32_t copy = profile_add_function(&code->tables, function);

	if (copy == code->runners.len)
		vec_push(&code->runners,
			 profile_process(from, profile_thread(from, thread)->process));
	return profile_add_frame(&code->tables, (struct frame){ copy, frame->line, NO_OFFSET, 0 });
}

int64_t page_copier_stack(struct page_copier *copier, uint32_t stack, uint32_t thread)
{
	if (stack == NO_CALLER)
		return -1;
	if (!copier->copies[stack]) {
		const struct stack *entry = profile_stack(copier->from, stack);
		int64_t caller = page_copier_stack(copier, entry->caller, thread);

		copier->copies[stack] =
			1 + profile_add_stack(&copier->code->tables,
					      caller < 0 ? NO_CALLER : (uint32_t)caller,
					      page_copier_frame(copier, entry->frame, thread));
	}
	return copier->copies[stack] - 1;
}

static void pack_rows_of_frames(const struct profile *tables, enum grouping by, const char *name,
				struct pack *pack)
{
	AUTO(mem_release) uint32_t *rows = table_row_frames(tables, by);

	for (uint32_t id = 0; id < intern_count(&tables->frames); id++)
		pack_add_step(pack, name, rows[id]);
}

static void pack_tables(const struct profile *tables, struct pack *pack)
{
	for (uint32_t id = 0; id < intern_count(&tables->functions); id++) {
		const struct function *function = profile_function(tables, id);

		pack_add_step(pack, "function.name", function->name);
		pack_add_step(pack, "function.file", function->file);
		pack_add(pack, "function.library", function->library);
		pack_add(pack, "function.line", function->first_line);
		pack_add(pack, "function.kind",
			 markup_kind(profile_string(tables, function->file),
				     function_is_below_python(tables, function)));
	}
	for (uint32_t id = 0; id < intern_count(&tables->frames); id++) {
		pack_add_step(pack, "frame.function", profile_frame(tables, id)->function);
		pack_add_step(pack, "frame.line", profile_frame(tables, id)->line);
	}
	pack_rows_of_frames(tables, BY_LINE, "frame.by_line", pack);
	pack_rows_of_frames(tables, BY_SOURCE_LINE, "frame.by_source_line", pack);
	pack_rows_of_frames(tables, BY_FUNCTION, "frame.by_function", pack);
	pack_rows_of_frames(tables, BY_FILE, "frame.by_file", pack);
	for (uint32_t id = 0; id < intern_count(&tables->stacks); id++) {
		const struct stack *stack = profile_stack(tables, id);

		pack_add_step(pack, "stack.caller",
			      stack->caller == NO_CALLER ? -1 : (int64_t)stack->caller);
		pack_add_step(pack, "stack.frame", stack->frame);
	}
}

static void show_line(struct page_file *file, int64_t line)
{
	if (line >= 1 && (size_t)line <= file->source.len)
		file->is_shown[line - 1] = true;
}

/* {"problem", "runs": [[first line, "its text\nand that of the following lines"], ...]} */
static json_t *source_of(const struct page_file *file)
{
	json_t *runs = json_array();

	for (size_t line = 0; line < file->source.len; line++) {
		AUTO(buffer_deinit) struct buffer text = { 0 };
		size_t first = line;

		for (; line < file->source.len && file->is_shown[line]; line++) {
			AUTO(mem_release) char *safe = text_printable(file->source.lines[line]);

			buffer_printf(&text, "%s%s", line > first ? "\n" : "", safe);
		}
		if (line > first)
			json_array_append_new(runs, json_pack("[I, s]", (json_int_t)first + 1,
							      text.len ? text.data : ""));
	}
	return json_pack("{s:o, s:o}", "problem", markup_sentence(file->source.problem ?: ""),
			 "runs", runs);
}

/* From the id of each path's string to its source. */
static json_t *sources_of(const struct page_code *code, const struct export_job *job)
{
	const struct profile *tables = &code->tables;
	AUTO(mem_release)
	struct page_file *files = xcalloc(intern_count(&tables->strings), sizeof(*files));
	json_t *sources = json_object();

	for (uint32_t id = 0; id < intern_count(&tables->frames); id++) {
		const struct frame *frame = profile_frame(tables, id);
		const struct function *function = profile_function(tables, frame->function);
		struct page_file *file = &files[function->file];

		if (!function->file)
			continue;
		if (!file->is_shown) {
			file->source = job->find_source(job->context,
							profile_string(tables, function->file),
							code->runners.items[frame->function]);
			file->is_shown = xcalloc(file->source.len, sizeof(bool));
		}
		show_line(file, function->first_line);
		for (int64_t step = -CONTEXT_LINES; step <= CONTEXT_LINES; step++)
			show_line(file, frame->line + step);
	}
	for (uint32_t id = 0; id < intern_count(&tables->strings); id++) {
		char key[16];

		snprintf(key, sizeof(key), "%u", id);
		if (files[id].is_shown)
			json_object_set_new(sources, key, source_of(&files[id]));
		free(files[id].is_shown);
	}
	return sources;
}

void page_code_write(struct page_code *code, const struct export_job *job, struct pack *pack,
		     json_t *document)
{
	json_t *strings = json_array();

	pack_tables(&code->tables, pack);
	for (uint32_t id = 0; id < intern_count(&code->tables.strings); id++)
		json_array_append_new(strings, markup_string(profile_string(&code->tables, id)));
	json_object_set_new(document, "strings", strings);
	json_object_set_new(document, "sources", sources_of(code, job));
}
