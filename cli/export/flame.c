#include "cli/export/flame.h"

#include "cli/export/amount.h"
#include "cli/export/calltree.h"
#include "cli/export/export.h"
#include "cli/export/markup.h"
#include "common/base/clock.h"

#include <math.h>

#define ROW_PX 20
#define HEAD_PX 88
#define NOTE_PX 18
/* Without a script, narrower frames are drawn together as one grey block. */
#define LEAST_SHARE 1e-4
/* The least share doubles until this many are left, which a browser still draws quickly. */
#define MAX_FRAMES 6000
/* A change of less than this share of the whole is drawn paler. */
#define FULL_COLOUR_SHARE 0.02

struct flame {
	struct calltree tree;
	metric_id metric;
	bool is_diff;
	const char *per;
	double scale[CALLTREE_SIDES]; /* makes each side's amounts what is shown */
	VEC(uint32_t) shown;	      /* nodes but the root, in order of parent and then name */
	size_t *first_child;	      /* for each node: an index into `shown` */
	uint32_t rows;
};

static double side_of(const struct flame *flame, uint32_t id, unsigned side)
{
	return (double)flame->tree.nodes.items[id].total[side] * flame->scale[side];
}

static double share_of_amounts(const struct flame *flame, const uint64_t amounts[CALLTREE_SIDES])
{
	double whole = side_of(flame, CALLTREE_ROOT, 0) + side_of(flame, CALLTREE_ROOT, 1);
	double part = (double)amounts[0] * flame->scale[0] + (double)amounts[1] * flame->scale[1];

	return whole > 0 ? part / whole : 1;
}

static double share_of(const struct flame *flame, uint32_t id)
{
	return share_of_amounts(flame, flame->tree.nodes.items[id].total);
}

static int compare_nodes(const void *a_id, const void *b_id, void *context)
{
	const struct calltree *tree = context;
	const struct call_node *a = &tree->nodes.items[*(const uint32_t *)a_id];
	const struct call_node *b = &tree->nodes.items[*(const uint32_t *)b_id];
	const struct call_label *x = calltree_label(tree, a->label);
	const struct call_label *y = calltree_label(tree, b->label);

	if (a->parent != b->parent)
		return a->parent < b->parent ? -1 : 1;
	int order = strcmp(calltree_string(tree, x->name), calltree_string(tree, y->name));

	if (!order)
		order = strcmp(calltree_string(tree, x->file), calltree_string(tree, y->file));
	return order ? order : (x->line > y->line) - (x->line < y->line);
}

static void choose_frames(struct flame *flame)
{
	double least = LEAST_SHARE;

	vec_reserve(&flame->shown, 1);
	do {
		flame->shown.len = 0;
		for (uint32_t id = CALLTREE_ROOT + 1; id < flame->tree.nodes.len; id++)
			if (share_of(flame, id) >= least)
				vec_push(&flame->shown, id);
		least *= 2;
	} while (flame->shown.len > MAX_FRAMES);
}

static void lay_out(struct flame *flame)
{
	const struct call_node *nodes = flame->tree.nodes.items;

	flame->rows = 2;
	flame->first_child = xcalloc(flame->tree.nodes.len, sizeof(*flame->first_child));
	choose_frames(flame);
	VEC_EACH(id, &flame->shown)
		flame->rows = MAX(flame->rows, nodes[*id].depth + 2);
	qsort_r(flame->shown.items, flame->shown.len, sizeof(uint32_t), compare_nodes,
		&flame->tree);
	for (size_t i = flame->shown.len; i-- > 0;)
		flame->first_child[nodes[flame->shown.items[i]].parent] = i;
}

static void flame_deinit(struct flame *flame)
{
	calltree_deinit(&flame->tree);
	vec_deinit(&flame->shown);
	free(flame->first_child);
}

/* Warm for the user's code, cool for libraries and green for native; the shade follows the name. */
static uint32_t colour_of_code(const char *name, const char *file, bool is_native)
{
	static const uint32_t shades[][5] = {
		[CODE_OWN] = { 0xfbbf77, 0xf9a870, 0xfcd081, 0xf7b58f, 0xfac661 },
		[CODE_LIBRARY] = { 0xa5cfe8, 0x9fd8d3, 0xb3c7f0, 0x93c6e6, 0xb5dde6 },
		[CODE_NATIVE] = { 0xb9dfa1, 0xa8d899, 0xc9e4a4, 0xaedbae, 0xc0e2b0 },
	};
	uint32_t hash = 0;

	if (!*file)
		return 0xd5d9df;
	for (; *name; name++)
		hash = hash * 31 + (uint8_t)*name;
	return shades[markup_kind(file, is_native)][hash % ARRAY_LEN(*shades)];
}

static uint32_t colour_of_change(const struct flame *flame, uint32_t id)
{
	double before = side_of(flame, id, 0), after = side_of(flame, id, 1);
	double whole = fmax(side_of(flame, CALLTREE_ROOT, 0), side_of(flame, CALLTREE_ROOT, 1));
	double base = fmax(fmax(before, after), whole * FULL_COLOUR_SHARE);
	double strength = base > 0 ? fabs(after - before) / base : 0;
	uint32_t pale = (uint32_t)lround(230 - 120 * strength);
	uint32_t full = (uint32_t)lround(230 + 25 * strength);

	return after > before ? full << 16 | pale << 8 | pale : pale << 16 | pale << 8 | full;
}

static void put_label(FILE *out, const struct flame *flame, const struct call_label *label,
		      bool whole_path)
{
	const char *file = calltree_string(&flame->tree, label->file);

	markup_text(out, calltree_string(&flame->tree, label->name));
	if (!*file || (flame->tree.by == BY_FILE && !whole_path))
		return;
	fputs(" (", out);
	markup_text(out, whole_path ? file : markup_short_path(file));
	if (label->line)
		fprintf(out, ":%d", label->line);
	fputc(')', out);
}

static void put_amounts(FILE *out, const struct flame *flame, uint32_t id)
{
	double before = side_of(flame, id, 0), after = side_of(flame, id, 1);

	fputs(amount_text(flame->metric, before).text, out);
	if (!flame->is_diff) {
		fprintf(out, ", %.2f%%", 100 * share_of(flame, id));
		return;
	}
	fprintf(out, " → %s%s%s", amount_text(flame->metric, after).text, flame->per ? " per " : "",
		flame->per ?: "");
	if (before > 0 && after > 0)
		fprintf(out, ", %+.1f%%", 100 * (after / before - 1));
	else if (before > 0 || after > 0)
		fputs(after > 0 ? ", new" : ", gone", out);
}

/* A frame is an <svg> of its own, which clips its label. Callees follow their caller. */
static void put_frame(FILE *out, const struct flame *flame, uint32_t id, double left)
{
	const struct call_node *nodes = flame->tree.nodes.items;
	const struct call_label *label = calltree_label(&flame->tree, nodes[id].label);
	uint32_t colour =
		flame->is_diff
			? colour_of_change(flame, id)
			: colour_of_code(calltree_string(&flame->tree, label->name),
					 calltree_string(&flame->tree, label->file), label->native);

	fprintf(out, "<svg x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" height=\"%d\"><title>",
		100 * left, nodes[id].depth * ROW_PX, 100 * share_of(flame, id), ROW_PX);
	put_label(out, flame, label, true);
	fputc('\n', out);
	put_amounts(out, flame, id);
	fprintf(out,
		"</title><rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>"
		"<text x=\"5\" y=\"14\">",
		colour);
	put_label(out, flame, label, false);
	fputs("</text></svg>\n", out);
	double right = left + share_of(flame, id) - share_of_amounts(flame, nodes[id].own);

	for (size_t i = flame->first_child[id];
	     i < flame->shown.len && nodes[flame->shown.items[i]].parent == id; i++) {
		put_frame(out, flame, flame->shown.items[i], left);
		left += share_of(flame, flame->shown.items[i]);
	}
	if (right - left >= LEAST_SHARE)
		fprintf(out,
			"<rect class=\"crowd\" x=\"%.5f%%\" y=\"%u\" width=\"%.5f%%\" "
			"height=\"%d\"><title>narrow frames</title></rect>\n",
			100 * left, (nodes[id].depth + 1) * ROW_PX, 100 * (right - left), ROW_PX);
}

static void put_line(FILE *out, const char *kind, size_t y, const char *text)
{
	fprintf(out, "<text class=\"%s\" x=\"1%%\" y=\"%zu\">", kind, y);
	markup_text(out, text);
	fputs("</text>\n", out);
}

/* Every frame, however narrow, as web/picture.js reads it. Amounts are as they are shown. */
static void put_tree(FILE *out, const struct flame *flame)
{
	const struct calltree *tree = &flame->tree;
	enum column_unit unit = metric_info(flame->metric)->unit;
	json_t *labels = json_array(), *nodes = json_array(), *strings = json_array();

	for (uint32_t id = 0; id < intern_count(&tree->strings); id++)
		json_array_append_new(strings, json_string(calltree_string(tree, id)));
	for (uint32_t id = 0; id < intern_count(&tree->labels); id++) {
		const struct call_label *label = calltree_label(tree, id);
		enum code_kind kind =
			markup_kind(calltree_string(tree, label->file), label->native);

		json_array_append_new(labels,
				      json_pack("[I, I, i, i]", (json_int_t)label->name,
						(json_int_t)label->file, label->line, kind));
	}
	VEC_EACH(node, &tree->nodes)
		json_array_append_new(nodes, json_pack("[i, I, I, I]", (int)node->parent,
						       (json_int_t)node->label,
						       (json_int_t)MIN(node->own[0], INT64_MAX),
						       (json_int_t)MIN(node->own[1], INT64_MAX)));
	double per_unit = unit == UNIT_NS ? NS_PER_S : 1;
	json_t *whole = json_pack("{s:o, s:o, s:o, s:s, s:[f, f], s:b, s:s}", "strings", strings,
				  "labels", labels, "nodes", nodes, "unit", markup_unit(unit),
				  "scales", flame->scale[0] / per_unit, flame->scale[1] / per_unit,
				  "isDiff", flame->is_diff, "per", flame->per ?: "");

	fputs("<script type=\"application/json\" id=\"data\">", out);
	markup_json(out, whole);
	fputs("</script>\n", out);
	json_decref(whole);
}

/* `slice` says which time and which filters it is of. */
static void put_file(FILE *out, const struct flame *flame, const char *title, const char *slice,
		     const char *legend, const note_vec *notes)
{
	size_t y = HEAD_PX + (size_t)flame->rows * ROW_PX + NOTE_PX / 2;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" "
		"height=\"%zu\">\n<title>",
		y + (notes->len + 1) * NOTE_PX);
	markup_text(out, title);
	fprintf(out, "</title>\n<style><![CDATA[\n%s%s%s]]></style>\n<g class=\"still\">\n",
		embedded_base_css, embedded_flame_css, embedded_picture_css);
	fputs("<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
	put_line(out, "heading", 28, title);
	put_line(out, "slice", 50, slice);
	put_line(out, "note", 70, legend);
	fprintf(out, "<svg class=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" height=\"%u\">\n",
		HEAD_PX, flame->rows * ROW_PX);
	put_frame(out, flame, CALLTREE_ROOT, 0);
	fputs("</svg>\n", out);
	VEC_EACH(note, notes)
		put_line(out, "note", y += NOTE_PX, *note);
	fputs("</g>\n", out);
	put_tree(out, flame);
	fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", embedded_picture_js);
}

static void put_time(struct buffer *text, int64_t time_ns, bool with_zone)
{
	time_t then = time_ns / NS_PER_S;
	struct tm local = { 0 };
	char clock[64] = "";

	localtime_r(&then, &local);
	strftime(clock, sizeof(clock), with_zone ? "%F %T %Z" : "%F %T", &local);
	buffer_puts(text, clock);
}

/* "2024-05-01 03:12:00 to 2024-05-01 03:13:00 UTC, --thread main". The caller frees it. */
static char *describe_slice(const struct answer *answer)
{
	AUTO(mem_release) char *filters = answer_describe_filters(answer);
	struct span extent = profile_extent(answer->whole);
	struct buffer text = { 0 };

	if (extent.end_ns) {
		put_time(&text, extent.start_ns, false);
		buffer_puts(&text, " to ");
		put_time(&text, extent.end_ns, true);
	}
	if (*filters)
		buffer_printf(&text, "%s%s", text.len ? ", " : "", filters);
	if (answer->query.filter.mine)
		buffer_printf(&text, "%s--mine", *filters ? " " : text.len ? ", " : "");
	return buffer_take(&text);
}

void flame_write(FILE *out, const struct answer *answer)
{
	metric_id metric = answer->query.sort;
	AUTO(flame_deinit) struct flame flame = { .metric = metric, .scale = { 1, 0 } };
	AUTO(mem_release) char *slice = describe_slice(answer);
	AUTO(mem_release)
	char *title = xasprintf("%s: %s in %s", answer->recording->name, amount_title(metric),
				units_duration(profile_duration_ns(answer->whole)).text);

	calltree_init(&flame.tree, answer->query.by, false);
	flame.tree.label = answer->query.label;
	calltree_add(&flame.tree, answer->profile, metric, 0);
	lay_out(&flame);
	put_file(out, &flame, title, slice,
		 "Estimated from samples. Callers are above callees. Orange is your code, blue "
		 "libraries and green native code.",
		 &answer->notes);
}

void flame_write_diff(FILE *out, struct flame_side before, struct flame_side after,
		      metric_id metric, const char *per)
{
	AUTO(flame_deinit)
	struct flame flame = { .metric = metric,
			       .is_diff = true,
			       .per = metric_is_flow(metric) ? per : NULL };
	const struct flame_side sides[CALLTREE_SIDES] = { before, after };
	AUTO(mem_release) char *earlier = describe_slice(before.answer);
	AUTO(mem_release) char *later = describe_slice(after.answer);
	AUTO(mem_release) char *slice = xasprintf("%s → %s", earlier, later);
	AUTO(mem_release)
	char *title = xasprintf("%s → %s: %s", before.name, after.name, amount_title(metric));

	calltree_init(&flame.tree, BY_FUNCTION, true);
	for (unsigned side = 0; side < CALLTREE_SIDES; side++) {
		double seconds = flame.per ? sides[side].seconds : 1;

		flame.scale[side] = seconds > 0 ? 1 / seconds : 0;
		calltree_add(&flame.tree, sides[side].profile, metric, side);
	}
	lay_out(&flame);
	put_file(out, &flame, title, slice,
		 "Red grew and blue shrank. Width is the mean of both sides. Pale colours may be "
		 "sampling noise.",
		 &(note_vec){ 0 });
}
