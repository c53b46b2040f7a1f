#include "cli/export/flame.h"

#include "cli/export/amount.h"
#include "cli/export/calltree.h"
#include "cli/export/export.h"
#include "cli/export/markup.h"

#include <math.h>

#define ROW_PX 20
#define HEAD_PX 84
#define NOTE_PX 18
/* A narrower frame is left out. Its amount still counts in its caller. */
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
	bool is_partial; /* whether any frame is left out */
};

static double side_of(const struct flame *flame, uint32_t id, unsigned side)
{
	return (double)flame->tree.nodes.items[id].total[side] * flame->scale[side];
}

static double share_of(const struct flame *flame, uint32_t id)
{
	double whole = side_of(flame, CALLTREE_ROOT, 0) + side_of(flame, CALLTREE_ROOT, 1);

	return whole > 0 ? (side_of(flame, id, 0) + side_of(flame, id, 1)) / whole : 1;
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
	flame->is_partial = flame->shown.len + 1 < flame->tree.nodes.len;
}

static void lay_out(struct flame *flame)
{
	const struct call_node *nodes = flame->tree.nodes.items;

	flame->rows = 1;
	flame->first_child = xcalloc(flame->tree.nodes.len, sizeof(*flame->first_child));
	choose_frames(flame);
	VEC_EACH(id, &flame->shown)
		flame->rows = MAX(flame->rows, nodes[*id].depth + 1);
	qsort_r(flame->shown.items, flame->shown.len, sizeof(uint32_t), compare_nodes,
		&flame->tree);
	for (size_t i = flame->shown.len; i-- > 0;)
		flame->first_child[nodes[flame->shown.items[i]].parent] = i;
}

static void flame_init(struct flame *flame, const struct profile *profile, metric_id metric,
		       enum grouping by, const char *label)
{
	*flame = (struct flame){ .metric = metric, .scale = { 1, 0 } };
	calltree_init(&flame->tree, by, false);
	flame->tree.label = label;
	calltree_add(&flame->tree, profile, metric, 0);
	lay_out(flame);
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
	static const uint32_t own[] = { 0xfbbf77, 0xf9a870, 0xfcd081, 0xf7b58f, 0xfac661 };
	static const uint32_t library[] = { 0xa5cfe8, 0x9fd8d3, 0xb3c7f0, 0x93c6e6, 0xb5dde6 };
	static const uint32_t native[] = { 0xb9dfa1, 0xa8d899, 0xc9e4a4, 0xaedbae, 0xc0e2b0 };
	uint32_t hash = 0;

	if (!*file)
		return 0xd5d9df;
	for (; *name; name++)
		hash = hash * 31 + (uint8_t)*name;
	return (is_native		    ? native
		: filter_library_path(file) ? library
					    : own)[hash % ARRAY_LEN(own)];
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
	for (size_t i = flame->first_child[id];
	     i < flame->shown.len && nodes[flame->shown.items[i]].parent == id; i++) {
		put_frame(out, flame, flame->shown.items[i], left);
		left += share_of(flame, flame->shown.items[i]);
	}
}

static void put_frames(FILE *out, const struct flame *flame, const char *place)
{
	fprintf(out, "<svg class=\"frames%s\" %s height=\"%u\">\n",
		flame->is_partial ? " partial" : "", place, flame->rows * ROW_PX);
	put_frame(out, flame, CALLTREE_ROOT, 0);
	fputs("</svg>\n", out);
}

static void put_line(FILE *out, const char *id, size_t y, const char *text)
{
	fprintf(out, "<text class=\"%s\" x=\"1%%\" y=\"%zu\">", id, y);
	markup_text(out, text);
	fputs("</text>\n", out);
}

static void put_file(FILE *out, const struct flame *flame, const char *title, const char *legend,
		     const note_vec *notes)
{
	size_t y = HEAD_PX + (size_t)flame->rows * ROW_PX + NOTE_PX / 2;
	AUTO(mem_release) char *place = xasprintf("x=\"1%%\" y=\"%d\" width=\"98%%\"", HEAD_PX);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" "
		"height=\"%zu\">\n<title>",
		y + (notes->len + 1) * NOTE_PX);
	markup_text(out, title);
	fprintf(out, "</title>\n<style><![CDATA[\n%s%s]]></style>\n", embedded_flame_css,
		embedded_svg_css);
	fputs("<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n", out);
	put_line(out, "heading", 28, title);
	put_line(out, "note", 49, legend);
	put_line(out, "status", 74, "");
	put_frames(out, flame, place);
	VEC_EACH(note, notes)
		put_line(out, "note", y += NOTE_PX, *note);
	fprintf(out, "<script><![CDATA[\n%s%s]]></script>\n</svg>\n", embedded_flame_js,
		embedded_svg_js);
}

void flame_write(FILE *out, const struct answer *answer)
{
	metric_id metric = answer->query.sort;
	AUTO(flame_deinit) struct flame flame;
	AUTO(mem_release)
	char *title = xasprintf("%s: %s in %s", answer->recording->name, amount_title(metric),
				units_duration(profile_duration_ns(answer->whole)).text);

	flame_init(&flame, answer->profile, metric, answer->query.by, answer->query.label);
	put_file(out, &flame, title,
		 "Estimated from samples. Callers are above callees. Orange is your code, blue "
		 "libraries and green native code.",
		 &answer->notes);
}

void flame_write_frames(FILE *out, const struct profile *profile, metric_id metric,
			enum grouping by)
{
	AUTO(flame_deinit) struct flame flame;

	flame_init(&flame, profile, metric, by, NULL);
	put_frames(out, &flame, "width=\"100%\"");
}

void flame_write_diff(FILE *out, struct flame_side before, struct flame_side after,
		      metric_id metric, const char *per)
{
	AUTO(flame_deinit)
	struct flame flame = { .metric = metric,
			       .is_diff = true,
			       .per = metric_is_flow(metric) ? per : NULL };
	const struct flame_side sides[CALLTREE_SIDES] = { before, after };
	AUTO(mem_release)
	char *title = xasprintf("%s → %s: %s", before.name, after.name, amount_title(metric));

	calltree_init(&flame.tree, BY_FUNCTION, true);
	for (unsigned side = 0; side < CALLTREE_SIDES; side++) {
		double seconds = flame.per ? sides[side].seconds : 1;

		flame.scale[side] = seconds > 0 ? 1 / seconds : 0;
		calltree_add(&flame.tree, sides[side].profile, metric, side);
	}
	lay_out(&flame);
	put_file(out, &flame, title,
		 "Red grew and blue shrank. Width is the mean of both sides. Pale colours may be "
		 "sampling noise.",
		 &(note_vec){ 0 });
}
