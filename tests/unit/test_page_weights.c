#include "daemon/python/page_weights.h"

#include "tests/unit/unit.h"

#include <string.h>

#define PAGE 4096
#define AT(page) ((raddr_t)(page)*PAGE)

/* Page 0 and page 6 are not resident. */
static const struct page_run runs[] = {
	{ AT(1), PAGE, 0 },
	{ AT(2), 2 * PAGE, PAGE_SHARED },
	{ AT(4), PAGE, PAGE_SWAPPED },
	{ AT(5), PAGE, PAGE_COPY },
	{ AT(7), PAGE, 0 },
};

/* The two shared pages have four users each. */
static const struct page_list list = { .pss_bytes = 1, .anonymous_pss_bytes = 3 * PAGE + PAGE / 2 };

static void read_all_but_swap(struct remote *mem, struct remote_block *blocks, size_t count)
{
	(void)mem;
	for (struct remote_block *block = blocks; block < blocks + count; block++) {
		assert_true(block->address + block->bytes <= AT(4) || block->address >= AT(5));
		block->bytes =
			block->address < AT(8) ? MIN(block->bytes, AT(8) - block->address) : 0;
		memset(block->data, 1, block->bytes);
	}
}

static uint64_t weigh(struct page_weights *weights, raddr_t start, raddr_t end)
{
	return (uint64_t)page_weights_of(weights, (struct address_range){ start, end });
}

static void test_a_range_weighs_its_share_of_what_is_resident(void **state)
{
	AUTO(page_weights_deinit) struct page_weights weights;

	(void)state;
	page_weights_init(&weights, &list, runs, ARRAY_LEN(runs), NULL);
	assert_int_equal(weigh(&weights, 0, AT(100)), 2 * PAGE + PAGE / 2);
	assert_int_equal(weigh(&weights, AT(2) - 16, AT(2) + 400), 16 + 100);
	assert_int_equal(weigh(&weights, AT(4), AT(7)), 0);
	assert_int_equal(weigh(&weights, 8, AT(1) + 8), 8);
	assert_int_equal((uint64_t)weights.copy_weight, PAGE);
}

static void test_pages_in_swap_are_never_read(void **state)
{
	AUTO(page_weights_deinit) struct page_weights weights;
	static uint8_t data[6 * PAGE];
	struct remote_block block = { AT(3) + 8, data, sizeof(data) };

	(void)state;
	page_weights_init(&weights, &list, runs, ARRAY_LEN(runs),
			  &(struct remote){ read_all_but_swap });
	memset(data, 2, sizeof(data));
	struct remote *mem = page_weights_unswapped(&weights);

	mem->read(mem, &block, 1);
	assert_int_equal(block.bytes, 5 * PAGE - 8);
	for (size_t i = 0; i < block.bytes; i++)
		assert_int_equal(data[i], (block.address + i) / PAGE != 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_range_weighs_its_share_of_what_is_resident),
		cmocka_unit_test(test_pages_in_swap_are_never_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
