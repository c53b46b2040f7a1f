#include "cli/fleet/requests.h"

#include "cli/fleet/book.h"

#include <inttypes.h>
#include <string.h>

#define ENDPOINTS_MAX 1000000

/* Globs are matched here, so the condition names each endpoint that fits. */
static bool choose_endpoints(const struct question *question, const struct filter *filter,
			     struct profile *into, struct buffer *condition, struct error *err)
{
	const struct filter of_endpoints = { .endpoints = filter->endpoints };
	struct thread thread = { .process = profile_add_process(into, (struct process){ 0 }) };
	AUTO(buffer_deinit) struct buffer names = { 0 };
	AUTO(reply_deinit) struct reply reply = { 0 };

	if (!ask_endpoints(question, &reply, err))
		return false;
	buffer_puts(&names, "''");
	for (size_t left = reply_has_more(&reply) ? reply_count(&reply, ENDPOINTS_MAX) : 0; left;
	     left--) {
		thread.endpoint = profile_add_string(into, reply_text(&reply));
		if (filter_takes_thread(&of_endpoints, into, profile_add_thread(into, thread))) {
			buffer_puts(&names, ", ");
			wire_quote(&names, profile_string(into, thread.endpoint));
		}
	}
	if (filter->endpoints.len)
		buffer_printf(condition, " AND endpoint IN (%s)", names.data);
	return reply_check(&reply, err);
}

static uint32_t read_thread(struct reply *reply, struct profile *into)
{
	struct process process = { .host = profile_add_string(into, reply_text(reply)) };
	struct thread thread = { 0 };

	process.pid = (int32_t)reply_number(reply);
	thread.process = profile_add_process(into, process);
	thread.tid = (int32_t)reply_number(reply);
	thread.name = profile_add_string(into, reply_text(reply));
	thread.task = profile_add_string(into, reply_text(reply));
	thread.endpoint = profile_add_string(into, reply_text(reply));
	return profile_add_thread(into, thread);
}

static void read_request(struct reply *reply, struct book *book, struct profile *into)
{
	struct slow_request request = { .start_ns = reply_time_ns(reply) };

	request.end_ns = reply_time_ns(reply);
	request.unseen_ns = reply_time_ns(reply);
	request.flags = (uint32_t)reply_number(reply);
	request.thread = read_thread(reply, into);
	size_t numbers = reply_count(reply, (size_t)REQUEST_MAX_PARTS * REQUEST_PART_NUMBERS);

	reply->damaged |= request.end_ns < request.start_ns || numbers % REQUEST_PART_NUMBERS;
	profile_add_request(into, request);
	for (size_t left = numbers / REQUEST_PART_NUMBERS; left; left--) {
		struct request_part part = { .stack = book_copy(book, reply_number(reply), into) };

		part.cpu_ns = reply_number(reply);
		part.wait_ns = reply_number(reply);
		part.await_ns = reply_number(reply);
		profile_add_request_part(into, part);
	}
}

bool requests_load(const struct question *question, const struct query *query, struct profile *into,
		   struct error *err)
{
	struct question of_requests = *question;
	AUTO(buffer_deinit) struct buffer condition = { 0 };
	AUTO(reply_deinit) struct reply reply = { 0 };
	AUTO(book_deinit) struct book book = { 0 };
	// Threads are chosen from what comes back, so the limit cannot be applied before that.
	size_t limit = query->filter.threads.len ? 0 : query->limit;

	if (!question->schema->has_endpoints)
		return true;
	of_requests.request_stacks = true;
	buffer_printf(&condition, "ended >= %" PRId64 " AND ended < %" PRId64,
		      query->period.since_ns, query->period.until_ns ?: INT64_MAX);
	if (!choose_endpoints(question, &query->filter, into, &condition, err) ||
	    !ask_requests(question, condition.data, MIN(limit ?: SIZE_MAX, FLEET_REQUESTS_MAX),
			  &reply, err) ||
	    !book_load(&book, &of_requests, err))
		return false;
	while (reply_has_more(&reply))
		read_request(&reply, &book, into);
	return reply_check(&reply, err);
}
