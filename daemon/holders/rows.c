#include "daemon/holders/rows.h"

/* What two places share is worth a row of its own from this part of the heap. */
#define SHARED_DIVISOR 100
/* Places whose sharing is this part of a place above them are shown as that one. */
#define JOIN_DIVISOR 3

struct amount {
	uint64_t bytes, count;
};

/* Finds who has the majority of some weighted votes, if anyone does. */
struct election {
	uint32_t leader;
	int64_t lead;
};

struct account {
	struct amount retained, shared;
	uint64_t references;	/* from other places to its head */
	struct election sharer; /* the place that most of `shared` is reached from, or NO_PLACE */
	struct election sharer_node; /* the object there that refers to most of it */
};

struct ledger {
	struct places *places;
	struct graph *graph;
	const uint32_t *place_of;
	struct account *accounts; /* by place */
	VEC(uint32_t) stack;
	struct amount total;
};

static void amount_add(struct amount *into, struct amount from)
{
	into->bytes += from.bytes;
	into->count += from.count;
}

static struct amount amount_of(const struct ledger *ledger, const struct node *node)
{
	return places_count(ledger->places, node) ? (struct amount){ node_bytes(node), 1 }
						  : (struct amount){ 0 };
}

static void vote(struct election *election, uint32_t candidate, int64_t weight)
{
	election->lead += candidate == election->leader ? weight : -weight;
	if (election->lead < 0)
		*election = (struct election){ candidate, -election->lead };
}

static void mark(struct ledger *ledger, uint32_t number)
{
	struct node *node = &ledger->graph->nodes.items[number];

	if (node->is_head || node->is_shared)
		return;
	node->is_shared = true;
	vec_push(&ledger->stack, number);
}

/* Marks what `source`, which is NO_NODE if unseen, keeps alive in another place through `entry`. */
static void share(struct ledger *ledger, uint32_t entry, uint32_t source)
{
	uint32_t sharer = source == NO_NODE ? NO_PLACE : ledger->place_of[source];
	uint32_t place = ledger->place_of[entry];
	struct account *account = &ledger->accounts[place];
	int64_t bytes = 0;

	if (ledger->places->all.items[place].kind != PLACE_NAMED)
		return;
	for (mark(ledger, entry); ledger->stack.len;) {
		uint32_t node = ledger->stack.items[--ledger->stack.len];

		bytes += (int64_t)amount_of(ledger, &ledger->graph->nodes.items[node]).bytes;
		GRAPH_EACH_EDGE(edge, ledger->graph, node)
		if (*edge != NO_NODE && ledger->place_of[*edge] == place)
			mark(ledger, *edge);
	}
	vote(&account->sharer, sharer, bytes);
	if (account->sharer.leader == sharer)
		vote(&account->sharer_node, source, bytes);
}

/* Garbage and fleeting objects share nothing, since they go first. */
static void find_shared(struct ledger *ledger)
{
	const struct node *nodes = ledger->graph->nodes.items;

	for (uint32_t node = 0; node < ledger->graph->nodes.len; node++) {
		uint32_t place = ledger->place_of[node];

		if (ledger->places->all.items[place].kind >= PLACE_GARBAGE)
			continue;
		GRAPH_EACH_EDGE(edge, ledger->graph, node)
		{
			if (*edge == NO_NODE || ledger->place_of[*edge] == place)
				continue;
			if (nodes[*edge].is_head)
				ledger->accounts[ledger->place_of[*edge]].references++;
			else if (!nodes[*edge].is_shared)
				share(ledger, *edge, node);
		}
	}
	for (uint32_t node = 0; node < ledger->graph->nodes.len; node++)
		if (nodes[node].unexplained > 0 && !nodes[node].is_uncounted)
			share(ledger, node, NO_NODE);
}

static void add_up(struct ledger *ledger, uint32_t *place_of)
{
	places_assign(ledger->places, place_of);
	free(ledger->accounts);
	ledger->accounts = xcalloc(ledger->places->all.len + 1, sizeof(*ledger->accounts));
	ledger->total = (struct amount){ 0 };
	find_shared(ledger);
	for (uint32_t number = 0; number < ledger->graph->nodes.len; number++) {
		const struct node *node = &ledger->graph->nodes.items[number];
		struct account *account = &ledger->accounts[place_of[number]];
		struct amount amount = amount_of(ledger, node);

		amount_add(node->is_shared ? &account->shared : &account->retained, amount);
		amount_add(&ledger->total, amount);
	}
}

static uint32_t common_ancestor(const struct places *places, uint32_t a, uint32_t b)
{
	while (a != b && a != NO_PLACE && b != NO_PLACE) {
		if (a > b)
			a = places->all.items[a].parent;
		else
			b = places->all.items[b].parent;
	}
	return a == b ? a : NO_PLACE;
}

/*
 * The two indexes of a registry, or the two ends of a linked list, each retain little. The object
 * that has both is then the holder, unless it is a whole module or thread.
 */
static bool join_sharers(struct ledger *ledger)
{
	struct places *places = ledger->places;
	size_t count = places->all.len;
	AUTO(mem_release) uint64_t *below = xcalloc(count + 1, sizeof(*below));
	AUTO(mem_release) uint64_t *shared = xcalloc(count + 1, sizeof(*shared));
	AUTO(mem_release) bool *is_whole = xcalloc(count + 1, sizeof(*is_whole));
	bool any = false;

	for (uint32_t i = (uint32_t)count; i-- > 0;) {
		const struct account *account = &ledger->accounts[i];
		uint32_t parent = places->all.items[i].parent;
		uint32_t both = common_ancestor(places, i, account->sharer.leader);

		below[i] += account->retained.bytes + account->shared.bytes;
		if (both != NO_PLACE)
			shared[both] += account->shared.bytes;
		if (parent == NO_PLACE)
			continue;
		below[parent] += below[i];
		is_whole[i] =
			shared[i] >= places->least_bytes && shared[i] >= below[i] / JOIN_DIVISOR;
		any |= is_whole[i];
	}
	if (any)
		places_join(places, is_whole);
	return any;
}

static void add_row(struct holder_rows *rows, char *path, const char *kind, struct amount amount)
{
	if (amount.count)
		vec_push(&rows->all, (struct holder_row){ path, kind, "", amount.bytes,
							  .count = amount.count });
	else
		free(path);
}

static const char *const kind_names[] = { "place", "unseen", "garbage", "changed" };

static void add_place(struct holder_rows *rows, const struct heap_place *place,
		      const struct account *account)
{
	bool is_rest = place->has_parts && place->kind == PLACE_NAMED;

	vec_push(&rows->all,
		 (struct holder_row){
			 .path = xasprintf("%s%s", place->path, is_rest ? " (the rest)" : ""),
			 .kind = is_rest ? "rest" : kind_names[place->kind],
			 .type = place->type,
			 .bytes = account->retained.bytes,
			 .count = account->retained.count,
			 .other_references =
				 place->parent == NO_PLACE ? 0 : MAX(account->references, 1) - 1,
		 });
}

/* If each of two places has a part of what they share, that part is one row all the same. */
static struct amount take_shared(struct ledger *ledger, uint32_t place)
{
	struct account *account = &ledger->accounts[place];
	struct amount amount = account->shared;
	struct account *other = account->sharer.leader == NO_PLACE
					? NULL
					: &ledger->accounts[account->sharer.leader];

	account->shared = (struct amount){ 0 };
	if (other && other->sharer.leader == place) {
		amount_add(&amount, other->shared);
		other->shared = (struct amount){ 0 };
	}
	return amount;
}

static char *name_sharer(const struct ledger *ledger, const struct account *account)
{
	uint32_t place = account->sharer.leader, node = account->sharer_node.leader;

	if (place == NO_PLACE)
		return xstrdup("something unseen");
	if (node == NO_NODE || ledger->place_of[node] != place)
		return xstrdup(ledger->places->all.items[place].path);
	return places_name_node(ledger->places, ledger->place_of, node);
}

static bool is_code(const struct heap_place *place)
{
	return place->role == ROLE_MODULE || place->role == ROLE_CLASS;
}

static void write_rows(struct ledger *ledger, struct holder_rows *rows)
{
	const struct places *places = ledger->places;
	uint64_t least_shared_bytes =
		MAX(places->least_bytes, ledger->total.bytes / SHARED_DIVISOR);
	struct amount small[ARRAY_LEN(kind_names)] = { 0 }, small_shared = { 0 },
		      shared_code = { 0 };

	for (uint32_t i = 0; i < places->all.len; i++) {
		const struct heap_place *place = &places->all.items[i];
		const struct account *account = &ledger->accounts[i];
		struct amount shared = take_shared(ledger, i);

		if (account->retained.bytes >= places->least_bytes && place->kind != PLACE_FLEETING)
			add_place(rows, place, account);
		else
			amount_add(&small[place->kind], account->retained);
		if (shared.bytes < least_shared_bytes) {
			amount_add(is_code(place) ? &shared_code : &small_shared, shared);
			continue;
		}
		AUTO(mem_release) char *sharer = name_sharer(ledger, account);

		add_row(rows, xasprintf("[shared by %s and %s]", place->path, sharer), "shared",
			shared);
	}
	add_row(rows, xstrdup("[small holders]"), "small", small[PLACE_NAMED]);
	add_row(rows, xstrdup("[shared by modules and classes]"), "shared", shared_code);
	add_row(rows, xstrdup("[shared by several]"), "shared", small_shared);
	add_row(rows, xstrdup("[unseen] other types"), "unseen", small[PLACE_UNSEEN]);
	add_row(rows, xstrdup("[garbage] other types"), "garbage", small[PLACE_GARBAGE]);
	add_row(rows, xstrdup("[changed while it was read]"), "changed", small[PLACE_FLEETING]);
}

void holder_rows_add_up(struct holder_rows *rows)
{
	struct ledger ledger = { .places = rows->places, .graph = rows->places->tree->graph };

	ledger.place_of = rows->place_of = xcalloc(ledger.graph->nodes.len + 1, sizeof(uint32_t));
	add_up(&ledger, rows->place_of);
	if (join_sharers(&ledger))
		add_up(&ledger, rows->place_of);
	write_rows(&ledger, rows);
	free(ledger.accounts);
	vec_deinit(&ledger.stack);
}

void holder_rows_deinit(struct holder_rows *rows)
{
	VEC_EACH(row, &rows->all)
		free(row->path);
	vec_deinit(&rows->all);
	free(rows->place_of);
}
