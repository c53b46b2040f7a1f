#include "daemon/reader/endpoints/clues.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <bsd/string.h>

/* The time zone of a process is unknown, but each differs from UTC by a multiple of this. */
#define ZONE_STEP_NS (15 * 60 * NS_PER_S)
/* A request that seems to begin this soon after it was seen did not begin a whole step before. */
#define CLOCK_SLACK_NS (10 * NS_PER_S)

/* Django leaves the slash out, and keeps the ends of a regular expression. */
static void add_route(struct found_clues *out, char *mounts, char *route)
{
	size_t length = strlen(route);

	if (text_ends_with(route, "\\Z"))
		route[length - 2] = '\0';
	else if (text_ends_with(route, "$") && !text_ends_with(route, "\\$"))
		route[length - 1] = '\0';
	route += *route == '^';
	strlcpy(out->route, mounts, sizeof(out->route));
	strlcat(out->route, *route == '/' ? "" : "/", sizeof(out->route));
	strlcat(out->route, route, sizeof(out->route));
}

void clues_read(struct cursor words, struct found_clues *out)
{
	char text[CLUE_TEXT_MAX_BYTES], mounts[CLUE_TEXT_MAX_BYTES] = "";
	char last_choice[CLUE_TEXT_MAX_BYTES] = "";
	struct clue clue, before = { 0 };
	const char *data;

	out->key = out->key_frame = out->stamp = out->template_count = 0;
	out->has_start = out->is_answered = false;
	out->method[0] = out->path[0] = out->view[0] = out->route[0] = '\0';
	for (; cursor_read(&words, &clue, sizeof(clue)) && clue.text_bytes < sizeof(text) &&
	       (data = cursor_take(&words, (clue.text_bytes + 7) & ~7U));
	     before = clue) {
		*(char *)mempcpy(text, data, clue.text_bytes) = '\0';
		if (clue.role == CLUE_KEY) {
			out->key = clue.value;
			out->key_frame = clue.frame;
		} else if (clue.role == CLUE_STAMP || clue.role == CLUE_START) {
			out->has_start = clue.role == CLUE_START;
			out->stamp = clue.value;
		} else if (clue.role == CLUE_ANSWERED) {
			out->is_answered = true;
		} else if (clue.role == CLUE_METHOD) {
			strlcpy(out->method, text, sizeof(out->method));
		} else if (clue.role == CLUE_PATH) {
			strlcpy(out->path, text, strcspn(text, "?") + 1);
		} else if (clue.role == CLUE_VIEW) {
			strlcpy(out->view, text, sizeof(out->view));
		} else if (clue.role == CLUE_MOUNT) {
			strlcat(mounts, last_choice, sizeof(mounts));
			strlcpy(last_choice, text, sizeof(last_choice));
		} else if (clue.role == CLUE_ROUTE) {
			add_route(out, mounts, text);
		} else if (clue.role == CLUE_TEMPLATE_FILE && before.role == CLUE_TEMPLATE_LINE &&
			   before.frame == clue.frame && out->template_count < CHASE_REPEATS) {
			struct template_clue *template = &out->templates[out->template_count++];

			template->frame = clue.frame;
			template->line = (int32_t)(before.value & INT32_MAX);
			strlcpy(template->file, text, sizeof(template->file));
		}
	}
}

int64_t clues_start_ns(uint64_t stamp, int64_t seen_ns)
{
	int64_t minute = (uint8_t)(stamp >> 24), second = (uint8_t)(stamp >> 32);
	int64_t microsecond = (int64_t)(__builtin_bswap64(stamp) & 0xffffff);
	int64_t local_ns = (minute * 60 + second) * NS_PER_S + microsecond * NS_PER_US;
	int64_t age_ns = (seen_ns + CLOCK_SLACK_NS - local_ns) % ZONE_STEP_NS - CLOCK_SLACK_NS;

	return seen_ns - MAX(age_ns, 0);
}
