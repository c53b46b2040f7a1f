#include "daemon/tracer/shutter.h"

#define HOOKED_FUNCTIONS 3
#define PATCHES_MAX ((size_t)16 * HOOKED_FUNCTIONS)

void shutter_note(struct shutter *shutter, const struct planned_patch *patch)
{
	if (patch->hook < HOOK_SMALL_MALLOC || patch->hook > HOOK_SMALL_REALLOC ||
	    shutter->patches.len == PATCHES_MAX)
		return;
	VEC_EACH(known, &shutter->patches)
		if (known->slot == patch->slot)
			return;
	vec_push(&shutter->patches, *patch);
}

/* False if that worked for other tables than it did the last time. */
static bool set_open(struct shutter *shutter, struct implant *implant, bool open)
{
	const uint64_t *real = &implant->control.real[FUNCTION_OBJECT_MALLOC];
	uint64_t hooks[HOOKED_FUNCTIONS], missed = 0, missed_before = shutter->missed;
	struct agent_status status;

	// An agent that has left would never take the hooks out again.
	if (!implant_read(implant, offsetof(struct agent, status), &status, sizeof(status)) ||
	    !status.active || status.patching)
		return !open;
	for (size_t i = 0; i < HOOKED_FUNCTIONS; i++)
		hooks[i] = implant->address + agent_image->hooks[HOOK_SMALL_MALLOC + i];
	VEC_EACH(patch, &shutter->patches)
		if (patch->hook == HOOK_SMALL_MALLOC &&
		    !implant_replace(implant, patch->slot, open ? real : hooks, open ? hooks : real,
				     sizeof(hooks)))
			missed |= UINT64_C(1) << (patch - shutter->patches.items);
	shutter->missed = missed;
	return missed == missed_before;
}

bool shutter_step(struct shutter *shutter, struct implant *implant, uint8_t one_in)
{
	bool was_open = implant->control.small_weight;

	if (!shutter->patches.len)
		return true;
	bool open = ++shutter->stretches >= one_in;

	// An open stretch stands for itself and for the closed ones before it.
	IMPLANT_SET(implant, small_weight, open ? shutter->stretches : 0);
	if (open)
		shutter->stretches = 0;
	return open == was_open || set_open(shutter, implant, open);
}

bool shutter_leave_open(struct shutter *shutter, struct implant *implant)
{
	bool was_open = implant->control.small_weight;

	shutter->stretches = 0;
	IMPLANT_SET(implant, small_weight, 1);
	if (!was_open && shutter->patches.len)
		implant_append_patches(implant, &shutter->patches);
	return !was_open;
}
