/*
 * Everything that the supervisor says to a tracer, an inspector or a reader, and they to it.
 *
 * A tracer starts as `profd --role=tracer` with a SOCK_SEQPACKET socket on CONTROL_FD. Each packet
 * is one whole `struct control`. It exits 0 when told to stop, when the socket closes, or when it
 * has no process left and `keep_alive` is off. Any other end is a crash; that includes the SIGKILL
 * that its own watchdog sends when it has not run for a while, and the exit that follows the loss
 * of a reader.
 *
 * An inspector starts as `profd --role=inspector` in the same way, to look into one process. It is
 * sent CONFIGURE, ADD, READER, PAUSES and STOP, and sends NEED_READER and PROCESS. Of the settings
 * it reads `only_uid`, `trigger_choice`, `nonblocking`, `heap` and `snapshot`. Unless it serves a
 * snapshot, it touches nothing and answers as a tracer would have.
 *
 * A reader starts as `profd --role=reader` with a SOCK_STREAM socket to the supervisor on
 * CONTROL_FD and a SOCK_SEQPACKET socket to its tracer on READER_TRACER_FD. It drops its own
 * privileges. It sends `struct chunk_header`s, each followed by the chunk, and is told nothing.
 * When the tracer is gone it sends what is left and exits 0. Nothing that a reader says is to be
 * trusted.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/ipc/gpu.h"
#include "daemon/ipc/template.h"

#include <stdint.h>

#define TEMPLATE_FLAG_TRACER TEMPLATE_FLAG("tracer")
#define TEMPLATE_FLAG_READER TEMPLATE_FLAG("reader")
#define ROLE_FLAG_READER "--role=reader"
#define ROLE_FLAG_INSPECTOR "--role=inspector"
/* See daemon/collect/ancestor.h. */
#define ROLE_FLAG_STAND_IN "--role=stand-in"
#define ROLE_FLAG_ANCESTOR "--role=ancestor"
#define CONTROL_FD 3
#define ANCESTOR_FD 4
#define READER_TRACER_FD 4

#define RATE_MAX_HZ 10000
#define HEAP_INTERVAL_MIN_BYTES 1024
#define HEAP_INTERVAL_MAX_BYTES (1 << 30)
#define RECORDING_MAX_PROCESSES 1024
#define RECORDING_MAX_THREADS 16384
#define RECORDING_MAX_READERS 16
#define READER_CHUNK_MAX_BYTES (16 << 20)

#define ANY_UID UINT32_MAX
#define PYTHON_VERSION_BYTES 32
#define NOTE_BYTES 320
#define TRIGGER_REASON_BYTES 160

enum control_type {
	/* To the tracer. */
	CONTROL_CONFIGURE, /* `settings`: comes first, and again whenever they change */
	CONTROL_ADD,	   /* `add`: one PROCESS, sampling or refused or gone, answers it */
	CONTROL_READER,	   /* `uid`, with the tracer's end of a new reader's socket */
	CONTROL_FLUSH,	   /* `token`, above 0: every reader ends its chunk and echoes the token */
	CONTROL_WINDOW,	   /* `edges`: tell a new tracer again of each window that is open */
	CONTROL_GPU,	   /* `gpu` */
	CONTROL_PAUSES,	   /* `add`, with a snapshot's pause socket for that process */
	CONTROL_BLOCKS,	   /* `add`, with a snapshot's socket for that process's heap samples */
	CONTROL_STOP,
	/* To the supervisor. */
	CONTROL_NEED_READER, /* `uid`: answer with READER; without a descriptor that is a refusal */
	CONTROL_PROCESS,     /* `process` */
	CONTROL_STATUS,	     /* `status`: about once a second */
};

/* The way of sampling that the user asked for. `enum trigger` is the one that a process gets. */
enum trigger_choice {
	CHOOSE_AUTO,
	CHOOSE_KERNEL, /* insists on BPF: where that fails, the process is refused */
	CHOOSE_PTRACE, /* acts as if BPF were refused */
	CHOOSE_TIMER,  /* acts as if perf events were refused */
};

#define TRIGGER_CHOICE_COUNT (CHOOSE_TIMER + 1)

struct control_settings {
	uint32_t rate_hz;
	uint32_t max_overhead_ppm; /* 0 for no cap */
	/* Unless ANY_UID: only this user's dumpable processes without capabilities are sampled. */
	uint32_t only_uid;
	/* These four are fixed by the first CONFIGURE; start another tracer to change them. */
	uint8_t nonblocking;
	uint8_t trigger_choice; /* an enum trigger_choice */
	uint8_t may_hold;	/* a process that cannot notice may stay seized between samples */
	uint8_t children;
	uint8_t snapshot;   /* for an inspector: keep the process open for a snapshot's reader */
	uint8_t keep_alive; /* more processes may be added after the last has gone */
	uint8_t native, timeline, heap;
	uint8_t sources; /* the text of sampled files is kept; start another tracer to change it */
	uint8_t endpoints;	      /* requests are looked for; the same */
	uint8_t zeroes[1];	      /* in place of padding, so that settings compare as bytes */
	uint32_t heap_interval_bytes; /* the least; the overhead cap may lengthen it */
};

enum add_mode {
	/* Refused unless it is a supported CPython. One with no interpreter yet may be WATCHING. */
	ADD_PYTHON,
	/* Any program: answered WATCHING at once; it and its children are sampled when they matter.
	 */
	ADD_WATCH,
};

struct control_add {
	uint64_t start_ticks; /* field 22 of /proc/PID/stat, so that a reused pid is refused */
	int32_t pid;
	uint32_t mode;
};

#define WINDOW_NAME_BYTES 128
#define RECORDING_MAX_OPEN_WINDOWS 4096
/* Of the programs' own windows, and as many again of the others. */
#define RECORDING_MAX_WINDOW_NAMES_AN_HOUR 10000

/* The edges of a busy program are read in batches, this far apart. */
#define WINDOW_READ_EVERY_NS 4000000

/* While a window is open, the rows of the samples that it covers carry its name. */
struct control_window {
	uint64_t id; /* above 0; closing needs only this, the times and `counts` */
	/* Unless both are 0: only samples with a frame in this range, which is an asyncio task's.
	 */
	uint64_t frame_start, frame_end;
	/* Unless `context` is 0: also the tasks that inherit it. See OpenWindow in
	 * profd-protocol(7).
	 */
	uint64_t context, handle, outer_handle;
	/* Wall clock, as the program gave it if it did: when it opened, and when this edge came. */
	int64_t start_ns, time_ns;
	uint32_t lost;	   /* openings before this one that the program could not report */
	uint32_t counts;   /* it is added to the sums; a closing without this gives no length */
	int32_t pid;	   /* 0 for every process */
	int32_t inner_tid; /* as the process itself knows it; 0 for every thread */
	uint32_t open;
	uint32_t skip; /* its samples go to FRAME_SKIPPED instead of their lines; it has no name */
	char name[WINDOW_NAME_BYTES]; /* without a newline; the tracer empties one that is too many
				       */
};

/* Openings and closings, in order. They share a packet, since each packet wakes the tracer. */
struct control_edges {
	uint64_t count;
	struct control_window items[16];
};

enum process_state {
	PROCESS_WATCHING, /* not CPython, or not yet; sent for added processes, and after an exec */
	PROCESS_SAMPLING, /* also sent for children, and again when the uid or the trigger changes
			   */
	PROCESS_REFUSED, /* untouched; `note` says why and `error_kind` what sort of reason it is */
	PROCESS_GONE,
};

enum trigger {
	TRIGGER_CPU_CLOCK,   /* stops raised by each thread's perf clock */
	TRIGGER_TIMER,	     /* perf events are refused: the tracer interrupts running threads */
	TRIGGER_NONBLOCKING, /* no ptrace, by choice or because another tracer holds the process */
	TRIGGER_KERNEL,	     /* a BPF program copies the frames, and the process is never traced */
	TRIGGER_COUNT,
};

struct control_process {
	uint64_t start_ticks;
	int32_t pid;
	uint32_t uid; /* who may see its samples: its user, or 0 if it holds more than they do */
	uint32_t state, trigger, error_kind;
	char python[PYTHON_VERSION_BYTES]; /* "3.11.2", "3.14.7t"; text from the target */
	char note[NOTE_BYTES];		   /* a sentence for the user, or empty; the same */
	/* Why the process is not held, as a phrase such as "it started a child"; or empty. */
	char trigger_reason[TRIGGER_REASON_BYTES];
};

struct control_status {
	uint32_t rate_hz; /* below the one asked for while the overhead cap holds it down */
	uint32_t cost_ppm;
	uint32_t threads;
	uint32_t is_resting; /* the next chunk may be a minute away, unless it is flushed */
};

struct control {
	uint64_t type;
	union {
		struct control_settings settings;
		struct control_add add;
		struct control_edges edges;
		struct control_process process;
		struct control_status status;
		struct gpu_reading gpu;
		uint32_t uid;
		uint64_t token;
	};
};

#define CHUNK_HEADER_REASONS 8

/* What the supervisor needs to know of a chunk, which it never decodes. */
struct chunk_header {
	uint64_t bytes;		  /* 0 when a flush found nothing to send */
	uint64_t flush_token;	  /* 0 unless a flush ended this chunk */
	int64_t start_ns, end_ns; /* wall clock */
	uint64_t taken;
	uint64_t lost[CHUNK_HEADER_REASONS]; /* by enum counter_id */
	uint64_t deaths;    /* of processes that ended badly, with those that were left out */
	uint64_t is_source; /* what follows is no chunk, but a note as in source.h */
};

/* The names of `lost`, then NULLs; the same as the profile's counters have. */
extern const char *const chunk_header_reasons[CHUNK_HEADER_REASONS];
/* "cpu-clock", "timer", "nonblocking", "kernel" */
extern const char *const trigger_names[TRIGGER_COUNT];
/* "auto", "kernel", "ptrace", "timer" */
extern const char *const trigger_choice_names[TRIGGER_CHOICE_COUNT];
