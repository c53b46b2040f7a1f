/* AMD's and Intel's GPUs, and any other whose driver writes usage figures to fdinfo. */
#pragma once

#include "daemon/gpu/user.h"

/* Adds what its `drm_fds` show to the user's reading. */
void drm_read(struct gpu_user *user);
void drm_forget(struct gpu_user *user);
