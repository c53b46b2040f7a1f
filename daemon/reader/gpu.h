/*
 * Shares a process's GPU readings out among its rows.
 *
 * A driver says how long a GPU worked for a process, not for which thread. The time goes first to
 * the lines at which a thread was inside a GPU library, spinning or asleep, for as long as it was
 * there. The rest goes to the lines of the *lead*: the thread that has lately been in those
 * libraries most or, if none has, has used most CPU. Other threads get nothing.
 */
#pragma once

#include "daemon/native/unwind.h"
#include "daemon/reader/model/image.h"

/* Where a sample with Python frames stands. It costs nothing unless the process uses a GPU. */
enum gpu_stance gpu_stance(struct image *image, struct shelf *shelf,
			   struct captured_registers registers, struct remote_block stack);

/* Notes time that has just been charged to `row`, whose stack in the catalogue is `stack`. */
void gpu_note(struct tally *tally, struct image *image, const struct row *row, uint32_t stack,
	      enum gpu_stance stance, struct amounts amounts);

void gpu_add_reading(struct tally *tally, struct image *image, const struct gpu_reading *reading);
/* Counts the time up to now as lost if readings have stopped coming. */
void gpu_notice_silence(struct tally *tally, struct image *image, int64_t now_ns);

void gpu_ledger_destroy(struct gpu_ledger *ledger);
