#include "daemon/tracer/shutter.h"

#define TABLES_MAX 16
#define HOOKED_FUNCTIONS 3

void shutter_note(struct shutter *shutter, const struct planned_patch *patch)
{
	if (patch->hook != HOOK_SMALL_MALLOC || shutter->tables.len == TABLES_MAX)
		return;
	VEC_EACH(table, &shutter->tables)
		if (*table == patch->slot)
			return;
	vec_push(&shutter->tables, patch->slot);
}

static bool set_open(const struct shutter *shutter, struct implant *implant, bool open)
{
	const uint64_t *real = &implant->control.real[FUNCTION_OBJECT_MALLOC];
	uint64_t hooks[HOOKED_FUNCTIONS];
	struct agent_status status;
	bool all = true;

	// An agent that has left would never take the hooks out again.
	if (!implant_read(implant, offsetof(struct agent, status), &status, sizeof(status)) ||
	    !status.active || status.patching)
		return false;
	for (size_t i = 0; i < HOOKED_FUNCTIONS; i++)
		hooks[i] = implant->address + agent_image->hooks[HOOK_SMALL_MALLOC + i];
	VEC_EACH(table, &shutter->tables)
		all &= implant_replace(implant, *table, open ? real : hooks, open ? hooks : real,
				       sizeof(hooks));
	return all;
}

bool shutter_step(struct shutter *shutter, struct implant *implant, uint8_t one_in)
{
	bool was_open = implant->control.small_weight;

	if (!shutter->tables.len)
		return true;
	bool open = ++shutter->stretches >= one_in;

	// An open stretch stands for itself and for the closed ones before it.
	IMPLANT_SET(implant, small_weight, open ? shutter->stretches : 0);
	if (open)
		shutter->stretches = 0;
	return open == was_open || set_open(shutter, implant, open) || !open;
}
