#include "daemon/ptrace/watchdog.h"

#include <signal.h>

#define FEED_EVERY_NS (40 * NS_PER_MS)
#define FEED_AT_LEAST_EVERY_NS (100 * NS_PER_MS)

bool watchdog_init(struct watchdog *dog, struct error *err)
{
	struct sigevent bite = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };

	*dog = (struct watchdog){ 0 };
	return timer_create(CLOCK_MONOTONIC, &bite, &dog->timer) == 0 ||
	       fail_errno(err, "making the watchdog's timer");
}

static void set_timer(struct watchdog *dog, int64_t after_ns)
{
	struct itimerspec when = { .it_value = clock_timespec(after_ns) };

	timer_settime(dog->timer, 0, &when, NULL);
}

void watchdog_feed(struct watchdog *dog, int64_t now_ns)
{
	if (dog->fed_ns && now_ns - dog->fed_ns < FEED_EVERY_NS)
		return;
	dog->fed_ns = now_ns;
	set_timer(dog, WATCHDOG_LIMIT_NS);
}

void watchdog_stop(struct watchdog *dog)
{
	if (dog->fed_ns)
		set_timer(dog, 0);
	dog->fed_ns = 0;
}

int64_t watchdog_due_ns(const struct watchdog *dog)
{
	return dog->fed_ns ? dog->fed_ns + FEED_AT_LEAST_EVERY_NS : INT64_MAX;
}
