#include "common/base/clock.h"
#include "common/profile/profile.h"

#include <string.h>

struct slow_request *profile_add_request(struct profile *profile, struct slow_request request)
{
	request.first_part = (uint32_t)profile->request_parts.len;
	request.part_count = 0;
	vec_push(&profile->requests, request);
	return &profile->requests.items[profile->requests.len - 1];
}

void profile_add_request_part(struct profile *profile, struct request_part part)
{
	struct slow_request *request = &profile->requests.items[profile->requests.len - 1];

	for (size_t i = request->first_part; i < profile->request_parts.len; i++) {
		struct request_part *known = &profile->request_parts.items[i];

		if (known->stack == part.stack) {
			known->cpu_ns += part.cpu_ns;
			known->wait_ns += part.wait_ns;
			known->await_ns += part.await_ns;
			return;
		}
	}
	vec_push(&profile->request_parts, part);
	request->part_count++;
}

int request_compare(const void *a_pointer, const void *b_pointer, void *profile)
{
	const struct slow_request *a = a_pointer, *b = b_pointer;
	const struct thread *of_a = profile_thread(profile, a->thread),
			    *of_b = profile_thread(profile, b->thread);

	// Ids depend on the order of merges, so a tie is broken by what they stand for.
	return COMPARE(request_duration_ns(b), request_duration_ns(a)) ?:
		       COMPARE(a->start_ns, b->start_ns) ?:
		       COMPARE(of_a->tid, of_b->tid) ?:
		       strcmp(profile_string(profile, of_a->endpoint),
			      profile_string(profile, of_b->endpoint));
}

static int64_t minute_of(const struct slow_request *request)
{
	return request->end_ns / (60 * NS_PER_S);
}

static int by_minute(const void *a, const void *b, void *profile)
{
	return COMPARE(minute_of(a), minute_of(b)) ?: request_compare(a, b, profile);
}

/* What has been kept of one minute's requests, which are offered slowest first. */
struct quota {
	int64_t minute;
	size_t offered, endpoint_count;
	uint32_t endpoints[REQUEST_ENDPOINTS_KEPT];
};

static bool quota_takes(struct quota *quota, uint32_t endpoint)
{
	bool leads_endpoint = quota->endpoint_count < REQUEST_ENDPOINTS_KEPT;

	for (size_t i = 0; i < quota->endpoint_count; i++)
		leads_endpoint &= quota->endpoints[i] != endpoint;
	if (leads_endpoint)
		quota->endpoints[quota->endpoint_count++] = endpoint;
	return quota->offered++ < REQUESTS_KEPT || leads_endpoint;
}

bool profile_keep_slowest_requests(struct profile *profile)
{
	struct profile all = *profile;
	struct quota quota = { 0 };

	if (!all.requests.len)
		return false;
	memset(&profile->requests, 0, sizeof(profile->requests));
	memset(&profile->request_parts, 0, sizeof(profile->request_parts));
	qsort_r(all.requests.items, all.requests.len, sizeof(struct slow_request), by_minute,
		profile);
	VEC_EACH(request, &all.requests) {
		if (minute_of(request) != quota.minute)
			quota = (struct quota){ .minute = minute_of(request) };
		if (!quota_takes(&quota, profile_thread(profile, request->thread)->endpoint))
			continue;
		profile_copy_request(profile, &all, request, request->thread);
	}
	bool dropped = profile->requests.len < all.requests.len;

	vec_deinit(&all.requests);
	vec_deinit(&all.request_parts);
	return dropped;
}

void profile_copy_request(struct profile *into, const struct profile *from,
			  const struct slow_request *request, uint32_t thread)
{
	profile_add_request(into, *request)->thread = thread;
	REQUEST_EACH_PART(part, from, request)
		profile_add_request_part(into, *part);
}
