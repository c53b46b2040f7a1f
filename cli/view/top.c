#include "cli/view/top.h"

#include "cli/query/endpoints.h"
#include "cli/query/evaluate.h"
#include "cli/query/findings.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define CONTROL(letter) ((letter)&0x1f)
#define SEARCH_MAX_BYTES 200

static const struct view {
	int key;
	enum grouping by;
	enum mode mode;
	metric_id sort;
} views[] = {
	{ 'c', BY_LINE, MODE_CPU, COLUMN_CPU },	    { 'm', BY_LINE, MODE_CPU, COLUMN_TOUCHED },
	{ 'w', BY_LINE, MODE_WALL, COLUMN_WAIT },   { 'f', BY_FUNCTION, MODE_CPU, COLUMN_CPU },
	{ 't', BY_THREAD, MODE_CPU, COLUMN_CPU },   { 'p', BY_PROCESS, MODE_CPU, COLUMN_CPU },
	{ 'a', BY_TASK, MODE_CPU, COLUMN_AWAIT },   { 'b', BY_LINE, MODE_CPU, METRIC_LOOP_SHARE },
	{ 'i', BY_LINE, MODE_GIL, COLUMN_GIL },	    { 'u', BY_LINE, MODE_CPU, COLUMN_GPU },
	{ 'e', BY_ENDPOINT, MODE_CPU, COLUMN_CPU },
};

static void replace_text(char **slot, char *text)
{
	free(*slot);
	*slot = text;
}

static void close_source(struct top_source *source)
{
	free(source->file);
	free(source->function);
	free(source->library);
	listing_deinit(&source->listing);
	table_deinit(&source->callers);
	*source = (struct top_source){ 0 };
}

void top_init(struct top *top, const struct query *query, struct code_cache code)
{
	*top = (struct top){ .query = *query,
			     .window_ns = query->last_ns ? query->last_ns : TOP_WINDOW_NS,
			     .code = code };
	buffer_puts(&top->search, "");
}

void top_deinit(struct top *top)
{
	close_source(&top->source);
	answer_deinit(&top->answer);
	code_cache_deinit(&top->code);
	buffer_deinit(&top->search);
	vec_deinit(&top->rows);
	free(top->owner);
	free(top->followed);
	free(top->trouble);
}

static char *name_row(const struct table *table, const struct table_row *row)
{
	struct place place = table_place(table, row);

	if (grouping_is_owner(table->by))
		return table_owner(table->profile, row->thread, table->by, table->label);
	if (!grouping_is_code(table->by))
		return xasprintf("%d", table->by == BY_THREAD ? place.tid : place.process->pid);
	if (table->by == BY_FILE)
		return xstrdup(*place_home(place) ? place_home(place) : place.function);
	struct buffer name = { 0 };

	buffer_printf(&name, "%d %d %s %s", place.line, table->by == BY_OPCODE ? place.offset : 0,
		      place.function, place_home(place));
	for (uint32_t id = row->stack; table->by == BY_STACK && id != NO_CALLER;
	     id = profile_stack(table->profile, id)->caller)
		buffer_printf(&name, " %d", table_stack_place(table, row, id).line);
	return buffer_take(&name);
}

static void refresh_list(struct top *top)
{
	size_t *cursor = &top->viewport.cursor;

	rows_select(&top->answer, &top->code, top->search.data, top->query.limit, &top->rows);
	if (!top->followed || *cursor >= top->rows.len)
		*cursor = top->followed && top->rows.len ? top->rows.len - 1 : 0;
	for (size_t i = 0; top->followed && i < top->rows.len; i++) {
		AUTO(mem_release) char *name = name_row(&top->answer.table, top->rows.items[i]);

		if (text_equal(name, top->followed)) {
			*cursor = i;
			break;
		}
	}
}

metric_id top_callers_metric(const struct top *top)
{
	metric_id total = metric_with_callees(top->answer.query.sort);

	return metric_is_total(total) ? total : mode_total_metric(top->query.mode);
}

static void find_callers(struct top *top)
{
	struct top_source *source = &top->source;
	const struct profile *profile = top->answer.profile;
	struct function function = { .first_line = source->first_line };
	uint32_t id;

	table_deinit(&source->callers);
	if (!intern_find(&profile->strings, source->function, strlen(source->function),
			 &function.name) ||
	    !intern_find(&profile->strings, source->file, strlen(source->file), &function.file) ||
	    !intern_find(&profile->strings, source->library, strlen(source->library),
			 &function.library) ||
	    !intern_find(&profile->functions, &function, sizeof(function), &id))
		return;
	table_init_callers(&source->callers, profile, id);
	table_sort(&source->callers, top_callers_metric(top), top->query.mode);
}

static void refresh_source(struct top *top)
{
	struct top_source *source = &top->source;

	listing_deinit(&source->listing);
	listing_init(&source->listing, &top->answer, &top->code, source->file, false);
	source->viewport.cursor = 0;
	for (size_t i = 0; i < source->listing.lines.len; i++)
		if (source->listing.lines.items[i].number <= source->line)
			source->viewport.cursor = i;
	find_callers(top);
}

static void refresh(struct top *top)
{
	struct query query = top->query;

	if (top->source.file)
		query.by = BY_SOURCE_LINE;
	top->rows.len = 0;
	answer_deinit(&top->answer);
	evaluate_query(&top->answer, &query, top->profile, top->recording);
	if (top->leaks && top->profile->measured & COLUMNS_HEAP)
		evaluate_leaks(&top->answer, top->leaks);
	answer_warn(&top->answer, findings_rising(&top->answer));
	if (top->source.file)
		refresh_source(top);
	else
		refresh_list(top);
}

void top_set_data(struct top *top, const struct profile *profile, const struct recording *recording,
		  const char *trouble)
{
	top->profile = profile;
	top->recording = recording;
	top->has_endpoints |= endpoints_count(profile) > 0;
	replace_text(&top->trouble, trouble ? xstrdup(trouble) : NULL);
	refresh(top);
}

static void show_function(struct top_source *source, struct place place)
{
	replace_text(&source->function, xstrdup(place.function));
	replace_text(&source->library, xstrdup(place.library));
	source->first_line = place.first_line;
}

static void open_source(struct top *top, struct place place)
{
	if (!*place.file)
		return;
	replace_text(&top->source.file, xstrdup(place.file));
	show_function(&top->source, place);
	top->source.line = place.line;
	top->source.viewport.first = SIZE_MAX; // drawing then puts the line in the middle
}

/* A native frame with no source opens at the nearest caller that has some. */
static struct place place_with_source(const struct table *table, const struct table_row *row)
{
	struct place place = table_place(table, row);

	for (uint32_t id = row->stack; id != NO_CALLER && *place.library && !*place.file;
	     id = profile_stack(table->profile, id)->caller)
		place = table_stack_place(table, row, id);
	return place;
}

static void set_owner(struct top *top, char *owner)
{
	replace_text(&top->owner, owner);
	top->query.filter.owner = owner;
	top->query.filter.owner_by = top->query.by;
	top->query.filter.label = top->query.label;
}

static void open_row(struct top *top)
{
	if (top->source.file || !top->rows.len)
		return;
	const struct table_row *row = top->rows.items[top->viewport.cursor];
	struct place place = table_place(&top->answer.table, row);

	if (grouping_is_code(top->query.by)) {
		replace_text(&top->followed, name_row(&top->answer.table, row));
		open_source(top, place_with_source(&top->answer.table, row));
		return;
	}
	if (grouping_is_owner(top->query.by)) {
		set_owner(top, name_row(&top->answer.table, row));
	} else {
		top->query.filter.pid = place.process->pid;
		top->query.filter.tid = top->query.by == BY_THREAD ? place.tid : 0;
	}
	top->query.by = BY_LINE;
	buffer_truncate(&top->search, 0);
	replace_text(&top->followed, NULL);
}

static void go_back(struct top *top)
{
	struct filter *filter = &top->query.filter;

	if (top->source.file) {
		close_source(&top->source);
	} else if (top->search.len) {
		buffer_truncate(&top->search, 0);
	} else if (filter->pid) {
		top->query.by = filter->tid ? BY_THREAD : BY_PROCESS;
		replace_text(&top->followed,
			     xasprintf("%d", filter->tid ? filter->tid : filter->pid));
		filter->pid = filter->tid = 0;
	} else if (filter->owner) {
		top->query.by = filter->owner_by;
		replace_text(&top->followed, xstrdup(filter->owner));
		set_owner(top, NULL);
	}
}

static bool switch_view(struct top *top, int key)
{
	for (const struct view *view = views; view < views + ARRAY_LEN(views); view++) {
		if (view->key != key)
			continue;
		if (view->by != BY_LINE)
			close_source(&top->source);
		if (!grouping_is_code(view->by))
			top->query.filter.pid = top->query.filter.tid = 0;
		if (grouping_is_owner(view->by) && top->query.filter.owner_by == view->by)
			set_owner(top, NULL);
		top->query.by = view->by;
		top->query.lead = 0;
		top->query.mode = view->mode;
		top->query.sort = view->sort;
		if (key == 'm' && top->profile->measured & COLUMN_BIT(COLUMN_LIVE))
			top->query.sort = COLUMN_LIVE;
		replace_text(&top->followed, NULL);
		return true;
	}
	return false;
}

static void shift_sort(struct top *top, bool forward)
{
	struct numbers numbers = numbers_for(&top->answer, true);
	size_t at = 0;

	if (!numbers.count)
		return;
	while (at < numbers.count && numbers.metrics[at] != top->answer.query.sort)
		at++;
	top->query.lead = top->query.lead ?: top->answer.query.sort;
	top->query.sort = numbers.metrics[(at + (forward ? 1 : numbers.count - 1)) % numbers.count];
	replace_text(&top->followed, NULL);
}

/* False for a key that moves nothing. */
static bool move_cursor(struct viewport *viewport, size_t len, int key)
{
	size_t page = MAX(viewport->height, 1), at = viewport->cursor;

	if (key == PRESS_UP || key == 'k')
		at -= MIN(at, 1);
	else if (key == PRESS_DOWN || key == 'j')
		at++;
	else if (key == PRESS_PAGE_UP)
		at -= MIN(at, page);
	else if (key == PRESS_PAGE_DOWN)
		at += page;
	else if (key == PRESS_HOME || key == 'g')
		at = 0;
	else if (key == PRESS_END || key == 'G')
		at = len;
	else
		return false;
	viewport->cursor = len ? MIN(at, len - 1) : 0;
	return true;
}

static bool move_in_list(struct top *top, int key)
{
	if (!move_cursor(&top->viewport, top->rows.len, key))
		return false;
	size_t at = top->viewport.cursor;

	replace_text(&top->followed, at ? name_row(&top->answer.table, top->rows.items[at]) : NULL);
	return true;
}

/* Goes to the next line with samples, round the end of the file. */
static bool jump_to_samples(struct top_source *source, int key)
{
	size_t len = source->listing.lines.len, *at = &source->viewport.cursor;

	if (key != 'n' && key != 'N')
		return false;
	for (size_t tried = 0; tried < len; tried++) {
		*at = (*at + (key == 'n' ? 1 : len - 1)) % len;
		if (source->listing.lines.items[*at].row)
			break;
	}
	return true;
}

static bool move_in_source(struct top *top, int key)
{
	struct top_source *source = &top->source;

	if (!source->listing.lines.len ||
	    (!move_cursor(&source->viewport, source->listing.lines.len, key) &&
	     !jump_to_samples(source, key)))
		return false;
	const struct listing_line *line = &source->listing.lines.items[source->viewport.cursor];

	source->line = line->number;
	if (line->row) {
		show_function(source, table_place(&top->answer.table, line->row));
		find_callers(top);
	}
	return true;
}

static void type_search(struct top *top, int key)
{
	struct buffer *search = &top->search;
	size_t len = search->len;

	if (key == PRESS_BACKSPACE) {
		while (len && (search->data[--len] & 0xc0) == 0x80)
			continue;
		buffer_truncate(search, len);
	} else if (key == PRESS_ESCAPE || key == CONTROL('u')) {
		buffer_truncate(search, 0);
	} else if (key >= ' ' && key < PRESS_UP && len < SEARCH_MAX_BYTES) {
		text_append_code_point(search, (uint32_t)key);
	}
	top->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
	if (key != PRESS_ENTER)
		replace_text(&top->followed, NULL);
}

static void show_latest(struct top *top, int64_t last_ns)
{
	top->query.period = (struct period){ 0 };
	top->query.last_ns = last_ns;
}

/* Moves by the length of what is shown, or further to get out of a chunk that is longer. */
static void step_in_time(struct top *top, bool forward)
{
	struct period *period = &top->query.period;
	struct span all = period_of_recording(top->recording), shown = profile_extent(top->profile);
	int64_t step_ns = period->since_ns && period->until_ns ? period->until_ns - period->since_ns
							       : top->window_ns;
	int64_t until_ns = period->until_ns ? period->until_ns : all.end_ns;
	bool coarse = period->until_ns && shown.end_ns - shown.start_ns - NS_PER_S > 2 * step_ns;

	if (forward)
		until_ns = MIN(coarse ? shown.end_ns : until_ns, all.end_ns) + step_ns;
	else if (period_is_bounded(period) || top->query.last_ns)
		until_ns = coarse ? shown.start_ns : until_ns - step_ns;
	// The present has moved on meanwhile, so a step that nearly gets there does.
	if (forward && until_ns > all.end_ns - step_ns / 2) {
		show_latest(top, top->window_ns);
	} else if (until_ns > all.start_ns) {
		*period = (struct period){ .since_ns = MAX(until_ns - step_ns, 1),
					   .until_ns = until_ns };
		top->query.last_ns = 0;
	}
}

static void command(struct top *top, int key)
{
	struct table *callers = &top->source.callers;

	if (key >= '1' && key < '1' + (int)MIN(callers->rows.len, TOP_CALLERS_MAX))
		open_source(top, place_with_source(callers, &callers->rows.items[key - '1']));
	else if (key == PRESS_ENTER || key == PRESS_RIGHT)
		open_row(top);
	else if (key == PRESS_ESCAPE || key == PRESS_LEFT || key == PRESS_BACKSPACE)
		go_back(top);
	else if (key == 's' || key == '>' || key == '<')
		shift_sort(top, key != '<');
	else if (key == '/')
		top->typing = !top->source.file;
	else if (key == 'o')
		top->query.filter.mine = !top->query.filter.mine;
	else if (key == 'r')
		show_latest(top, top->query.last_ns ? 0 : top->window_ns);
	else if (key == '[' || key == ']')
		step_in_time(top, key == ']');
	else if (key == ' ')
		top->frozen = !top->frozen;
	else if (key == '?' || key == 'h')
		top->helping = true;
}

bool top_press(struct top *top, int key)
{
	if (key == PRESS_HANGUP || (key == 'q' && !top->typing && !top->helping))
		return false;
	if (key == PRESS_NONE)
		return true;
	if (top->helping) {
		top->helping = false;
		return true;
	}
	if (top->typing && key < PRESS_UP)
		type_search(top, key);
	else if (top->source.file ? move_in_source(top, key) : move_in_list(top, key))
		return true;
	else if (!top->typing && !switch_view(top, key))
		command(top, key);
	refresh(top);
	return true;
}
