#include "cli/fleet/window_sums.h"

#include "cli/query/openings.h"

#include <stddef.h>

static void put_buckets(struct buffer *out, const struct profile *by_name, bool counts)
{
	wire_put_count(out, by_name->window_sums.len);
	VEC_EACH(sum, &by_name->window_sums) {
		wire_put_count(out, sum->closed.buckets.len);
		VEC_EACH(bucket, &sum->closed.buckets)
			wire_put_number(out, counts ? bucket->count : bucket->index);
	}
}

void window_sums_put(struct buffer *out, const struct profile *profile)
{
	static const size_t fields[] = {
		offsetof(struct window_sum, extent.start_ns),
		offsetof(struct window_sum, extent.end_ns),
		offsetof(struct window_sum, closed.total_ns),
		offsetof(struct window_sum, closed.min_ns),
		offsetof(struct window_sum, closed.max_ns),
		offsetof(struct window_sum, open_ns),
	};
	AUTO(profile_deinit) struct profile by_name;

	profile_init(&by_name);
	VEC_EACH(sum, &profile->window_sums)
		openings_add_by_name(&by_name, profile_string(profile, sum->name), sum);
	wire_put_count(out, by_name.window_sums.len);
	VEC_EACH(sum, &by_name.window_sums)
		wire_put_text(out, profile_string(&by_name, sum->name));
	for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
		wire_put_count(out, by_name.window_sums.len);
		VEC_EACH(sum, &by_name.window_sums)
			buffer_append(out, (const char *)sum + fields[i], sizeof(uint64_t));
	}
	put_buckets(out, &by_name, false);
	put_buckets(out, &by_name, true);
}

static void read_buckets(struct reply *reply, struct histogram *out)
{
	uint64_t least = 0;

	for (size_t left = reply_count(reply, HISTOGRAM_BUCKETS); left; left--) {
		uint64_t index = reply_number(reply);

		reply->damaged |= index < least || index >= HISTOGRAM_BUCKETS;
		least = index + 1;
		vec_push(&out->buckets, (struct bucket){ .index = (uint32_t)index });
	}
	reply->damaged |= reply_count(reply, HISTOGRAM_BUCKETS) != out->buckets.len;
	VEC_EACH(bucket, &out->buckets) {
		bucket->count = reply_number(reply);
		out->count += bucket->count;
	}
}

void window_sums_read(struct reply *reply, struct profile *into)
{
	struct window_sum sum = { profile_add_string(into, reply_text(reply)),
				  .process = EVERY_PROCESS };

	sum.extent.start_ns = reply_time_ns(reply);
	sum.extent.end_ns = reply_time_ns(reply);
	sum.closed.total_ns = reply_number(reply);
	sum.closed.min_ns = reply_number(reply);
	sum.closed.max_ns = reply_number(reply);
	sum.open_ns = (int64_t)reply_number(reply);
	read_buckets(reply, &sum.closed);
	if (!reply->damaged)
		profile_add_window_sum(into, &sum);
	histogram_deinit(&sum.closed);
}
