#include "daemon/collect/model/account.h"

#include "common/base/clock.h"

/* A tick makes up for one part in so many of the difference. */
#define CORRECTION_PARTS 4
#define SHORTEST_MEMORY_NS (20 * NS_PER_MS)

void account_open(struct account *account, int64_t since_ns, int64_t now_ns, int64_t queued_ns)
{
	*account =
		(struct account){ since_ns, .queued_ns = MAX(queued_ns - (now_ns - since_ns), 0) };
}

void account_start_clock(struct account *account, int64_t counted_ns, int64_t lead_ns)
{
	account->cpu_ns = counted_ns - lead_ns;
}

int64_t account_tick(struct account *account, int64_t period_ns, int64_t counted_ns, int64_t lag_ns)
{
	account->cpu_ns += period_ns;
	if (counted_ns == COUNT_UNKNOWN)
		return period_ns;
	int64_t memory_ns = MAX(2 * period_ns, SHORTEST_MEMORY_NS);

	account->cpu_ns =
		CLAMP(account->cpu_ns, counted_ns - memory_ns, counted_ns + lag_ns + memory_ns);
	int64_t missing_ns =
		CLAMP(account->cpu_ns, counted_ns, counted_ns + lag_ns) - account->cpu_ns;
	int64_t correction_ns = CLAMP(missing_ns / CORRECTION_PARTS, -period_ns / 2, period_ns / 2);

	account->cpu_ns += correction_ns;
	return period_ns + correction_ns;
}

static int64_t take(int64_t *charged_ns, int64_t counted_ns)
{
	int64_t taken_ns = MAX(counted_ns - *charged_ns, 0);

	*charged_ns += taken_ns;
	return taken_ns;
}

int64_t account_take_cpu(struct account *account, int64_t counted_ns)
{
	return take(&account->cpu_ns, counted_ns);
}

struct amounts account_take_queued(struct account *account, int64_t counted_ns)
{
	uint64_t queued_ns = (uint64_t)take(&account->queued_ns, counted_ns);

	return (struct amounts){ .wait_ns = queued_ns, .queued_ns = queued_ns };
}

struct amounts account_charge(struct account *account, struct amounts amounts, int64_t now_ns)
{
	account->wall_ns += (int64_t)(amounts.user_ns + amounts.system_ns);
	uint64_t room_ns = (uint64_t)MAX(now_ns - account->opened_ns - account->wall_ns, 0);

	amounts.wait_ns = MIN(amounts.wait_ns, room_ns);
	amounts.queued_ns = MIN(amounts.queued_ns, amounts.wait_ns);
	account->wall_ns += (int64_t)amounts.wait_ns;
	return amounts;
}
