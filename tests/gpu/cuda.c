/* Stands in for libcuda.so.1: its two ways to wait for a GPU, and a thread of its own. */
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

void spin_until(int64_t end_ns)
{
	while (now_ns() < end_ns)
		for (volatile int turn = 0; turn < 2000;)
			turn++;
}

void block_until(int64_t end_ns)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	struct timespec end = { end_ns / 1000000000, end_ns % 1000000000 };

	pthread_mutex_lock(&lock);
	while (now_ns() < end_ns)
		pthread_cond_timedwait(&never, &lock, &end);
	pthread_mutex_unlock(&lock);
}

static void *handle_events(void *unused)
{
	while (poll(NULL, 0, 100) >= 0)
		;
	return unused;
}

void start(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, handle_events, NULL);
}
