#include "cli/query/keepers.h"

#include "common/base/text.h"
#include "common/base/units.h"

#define LEAST_SHARE 0.05
#define DOUBTFUL_SHARE 0.5
/* A block may be freed, and its address used again, between its listing and the walk. */
#define STRAY_SHARE 0.02

/* Each sampled stack is a thread of its own, so that it can be found again after the filter. */
static void add_stack(struct profile *profile, const struct snapshot_sampled_stack *sampled,
		      size_t number)
{
	uint32_t stack = NO_CALLER;

	for (size_t i = MIN(sampled->frames.len, PROFILE_MAX_DEPTH); i-- > 0;) {
		const struct snapshot_frame *frame = &sampled->frames.items[i];
		struct function function = { profile_add_string(profile, frame->function),
					     .file = profile_add_string(profile, frame->file) };

		stack = profile_add_stack(
			profile, stack,
			profile_add_frame(profile,
					  (struct frame){ profile_add_function(profile, function),
							  (int32_t)frame->line,
							  .offset = NO_OFFSET }));
	}
	struct thread thread = { profile_add_process(profile, (struct process){ 0 }),
				 .tid = (int32_t)number };

	if (stack != NO_CALLER)
		profile_add_row(profile, stack, profile_add_thread(profile, thread))
			->values[COLUMN_ALLOC] = 1;
}

void keepers_init(struct keepers *keepers, const snapshot_vec *answers, const struct filter *filter)
{
	struct filter of_code = leaks_filter(
		&(struct filter){ filter->include, filter->exclude, .mine = filter->mine });
	VEC(const struct snapshot_sampled_stack *) sampled = { 0 };
	AUTO(profile_deinit) struct profile whole;

	profile_init(&whole);
	profile_init(&keepers->profile);
	VEC_EACH(answer, answers) {
		VEC_EACH(stack, &answer->sampled_stacks) {
			add_stack(&whole, stack, sampled.len);
			vec_push(&sampled, stack);
		}
	}
	filter_apply(&of_code, &whole, &keepers->profile);
	keepers->keys = leak_stacks_keys(&keepers->profile);
	VEC_EACH(row, &keepers->profile.rows) {
		size_t number = (size_t)profile_thread(&keepers->profile, row->thread)->tid;

		if (sampled.items && number < sampled.len)
			VEC_EACH(blocks, &sampled.items[number]->holders)
				vec_push(&keepers->all, (struct kept_blocks){ row->stack, blocks });
	}
	vec_deinit(&sampled);
}

void keepers_deinit(struct keepers *keepers)
{
	if (keepers->keys)
		profile_deinit(&keepers->profile);
	free(keepers->keys);
	vec_deinit(&keepers->all);
}

/* If all the objects that a stack has live may be recycled, returns the largest group of them. */
static const struct kept_blocks *find_recycled(const struct keepers *keepers, uint64_t key)
{
	const struct kept_blocks *largest = NULL;
	double count = 0, recycled_count = 0;

	VEC_EACH(kept, &keepers->all) {
		if (keepers->keys[kept->stack] != key || !*kept->blocks->path)
			continue;
		count += (double)kept->blocks->count;
		recycled_count += (double)kept->blocks->recycled_count;
		if (!largest || kept->blocks->bytes > largest->blocks->bytes)
			largest = kept;
	}
	return count - recycled_count <= STRAY_SHARE * count ? largest : NULL;
}

static int64_t fresh_count(const struct kept_blocks *kept)
{
	return kept->blocks->count - kept->blocks->recycled_count;
}

/* The stack that allocated the most blocks of other kinds for the same items of the same holder. */
static const struct kept_blocks *find_builder(const struct keepers *keepers,
					      const struct kept_blocks *recycled)
{
	const struct kept_blocks *best = NULL;

	VEC_EACH(kept, &keepers->all)
		if (fresh_count(kept) > (best ? fresh_count(best) : 0) &&
		    keepers->keys[kept->stack] != keepers->keys[recycled->stack] &&
		    text_equal(kept->blocks->path, recycled->blocks->path) &&
		    text_equal(kept->blocks->item_type, recycled->blocks->item_type))
			best = kept;
	return best;
}

/* A function that the builder calls has simply made a part of the item. */
static bool is_called_by(const struct profile *profile, uint32_t stack, uint32_t builder)
{
	const struct stack *theirs = profile_stack(profile, builder);

	while ((stack = profile_stack(profile, stack)->caller) != NO_CALLER) {
		const struct stack *ours = profile_stack(profile, stack);

		if (ours->caller == theirs->caller &&
		    profile_frame(profile, ours->frame)->function ==
			    profile_frame(profile, theirs->frame)->function)
			return true;
	}
	return false;
}

struct move {
	uint64_t key;
	uint32_t builder;
};

typedef VEC(struct move) move_vec;

/* Only a stack that makes temporaries can feed a free list. */
static void plan_moves(const struct keepers *keepers, const struct leak *leak,
		       const struct map *shown, move_vec *moves, note_vec *notes)
{
	double bytes = 0, doubtful_share = 0;

	VEC_EACH(stack, &leak->stacks) {
		const struct kept_blocks *recycled = stack->trend.whole.freed_samples > 0
							     ? find_recycled(keepers, stack->key)
							     : NULL;
		const struct kept_blocks *builder =
			recycled ? find_builder(keepers, recycled) : NULL;

		doubtful_share += recycled && !builder ? stack->share : 0;
		if (!builder || !map_get(shown, keepers->keys[builder->stack]) ||
		    is_called_by(&keepers->profile, recycled->stack, builder->stack))
			continue;
		vec_push(moves, (struct move){ stack->key, builder->stack });
		bytes += flow_growth(&stack->trend.whole);
	}
	if (doubtful_share > DOUBTFUL_SHARE)
		vec_push(
			notes,
			xasprintf("CPython recycles objects like those of %s:%d, so that line "
				  "may only have been the first to use them. Go by what keeps them",
				  text_basename(leak->file), leak->line));
	if (bytes > 0)
		vec_push(notes,
			 xasprintf("%s was allocated for temporaries at %s:%d, and CPython's free "
				   "lists "
				   "passed it on. It is shown under the code that keeps it",
				   units_bytes(bytes).text, text_basename(leak->file), leak->line));
}

void keepers_correct(struct keepers *keepers, struct leaks *leaks, const struct map *shown,
		     note_vec *notes)
{
	move_vec moves = { 0 };

	for (size_t i = 0; i < leaks->found; i++)
		plan_moves(keepers, &leaks->lines.items[i], shown, &moves, notes);
	VEC_EACH(move, &moves) {
		leaks_move(leaks, move->key, &keepers->profile, move->builder,
			   keepers->keys[move->builder]);
		VEC_EACH(kept, &keepers->all)
			if (keepers->keys[kept->stack] == move->key)
				kept->stack = move->builder;
	}
	vec_deinit(&moves);
}

static int by_share(const void *left, const void *right)
{
	const struct keeper *a = left, *b = right;

	if (a->share != b->share)
		return a->share > b->share ? -1 : 1;
	return strcmp(a->path, b->path);
}

keeper_vec keepers_of(const struct keepers *keepers, const struct leak_stack *stacks, size_t count)
{
	AUTO(intern_deinit) struct intern paths = { 0 };
	AUTO(map_deinit) struct map wanted = { 0 };
	keeper_vec found = { 0 };
	double bytes = 0;

	for (size_t i = 0; i < count; i++)
		map_put(&wanted, stacks[i].key, &wanted);
	VEC_EACH(kept, &keepers->all) {
		const char *path = *kept->blocks->path ? kept->blocks->path : KEEPER_NO_OBJECT;

		if (!map_get(&wanted, keepers->keys[kept->stack]) || !kept->blocks->bytes)
			continue;
		uint32_t index = intern_add(&paths, path, strlen(path));

		while (index >= found.len)
			vec_push(&found, (struct keeper){ .path = path });
		found.items[index].share += (double)kept->blocks->bytes;
		bytes += (double)kept->blocks->bytes;
	}
	VEC_EACH(keeper, &found)
		keeper->share /= bytes;
	if (found.len)
		qsort(found.items, found.len, sizeof(*found.items), by_share);
	while (found.len > 1 && found.items[found.len - 1].share < LEAST_SHARE)
		found.len--;
	return found;
}
