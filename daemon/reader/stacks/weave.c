#include "daemon/reader/stacks/weave.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "daemon/arch/machine.h"
#include "daemon/native/unwind.h"
#include "daemon/reader/stacks/timekind.h"

#include <inttypes.h>
#include <stdio.h>

/* A library may be unloaded, and another put in its place. */
#define TRUST_MAPS_FOR_NS NS_PER_S
/* A longer stretch of native calls keeps this many at each end. */
#define SEGMENT_END_CALLS ((size_t)64)
/* Arguments on the stack make one function's frame a little larger at some calls. */
#define FRAME_SLACK_BYTES 32
/* On its way in or out, a loop has no Python frame and calls nothing deep. */
#define IDLE_LOOP_DEPTH 2
#define NAME_GENERATED "[generated code]"

/* In the interpreter, these only pass a call on or are its API. */
static const char *const plumbing_prefixes[] = {
	"Py",	       "_Py",	  "py_",	   "cfunction_",  "method",	   "slot_",
	"wrap",	       "do_call", "call_function", "call_method", "function_code", "type_call",
	"_TAIL_CALL_", "gen_",	  "object_vacall", "trace_call",
};

static enum call_kind kind_of(const struct image *image, const struct module *module)
{
	if (module->first.start == image->interpreter_module)
		return CALL_INTERPRETER;
	if (!module->path[0])
		return CALL_GENERATED;
	return timekind_is_extension(image, module) ? CALL_EXTENSION : CALL_SUPPORT;
}

/* True if it got to the root. That of a greenlet is where it began: the rest is another's stack. */
static bool follow_calls(struct weave *weave)
{
	struct image *image = weave->image;
	struct unwinder unwinder = { weave->input.registers, weave->input.stack, &image->mem.remote,
				     .modules = &image->modules };
	bool more = unwinder.registers.pc, passed_loop = false;

	while (more && weave->call_count < WEAVE_MAX_CALLS) {
		raddr_t address = unwinder_address(&unwinder), sp = unwinder.registers.sp;
		const struct module *module = image_find_code(image, address);
		struct native_frame frame;

		if (!module)
			return false;
		enum call_kind kind = kind_of(image, module);

		if (passed_loop && kind == CALL_EXTENSION &&
		    text_starts_with(text_basename(module->path), "_greenlet."))
			return true;
		more = unwind_step(&unwinder, module, image_binary(image, weave->shelf, module),
				   &frame);
		struct native_call call = { address, frame.function, { sp, frame.top }, kind };

		if (kind == CALL_INTERPRETER && (range_holds(image->eval_loop, address) ||
						 range_holds(call.frame, weave->input.anchor)))
			call.kind = CALL_LOOP;
		if (call.kind == CALL_LOOP && weave->call_count && frame.top)
			image->loop_frame_bytes = frame.top - sp;
		passed_loop |= call.kind == CALL_LOOP;
		weave->calls[weave->call_count++] = call;
	}
	return unwinder.reached_root;
}

/* Compilers move the loop's rare paths into a piece that has its frame but no prologue. */
static bool is_piece_of_loop(const struct weave *weave, const struct native_call *call)
{
	uint64_t bytes = call->frame.end - call->frame.start,
		 usual = weave->image->loop_frame_bytes;

	if (!usual || !call->function || bytes + FRAME_SLACK_BYTES < usual ||
	    bytes > usual + FRAME_SLACK_BYTES)
		return false;
	const struct module *module = maps_find_code(&weave->image->modules, call->address);
	struct binary *binary = module ? image_binary(weave->image, weave->shelf, module) : NULL;

	return binary &&
	       binary_frame_rule(binary, call->function - module->first.start + binary_base(binary))
			       .cfa.offset != MACHINE_CALL_PUSHES_BYTES;
}

static size_t count_loops(const struct weave *weave)
{
	size_t loops = 0;

	for (size_t i = 0; i < weave->call_count; i++)
		loops += weave->calls[i].kind == CALL_LOOP;
	return loops;
}

/* Those that no symbol covers. */
static void find_nameless_loops(struct weave *weave)
{
	raddr_t known = 0;

	for (struct native_call *call = weave->calls; call < weave->calls + weave->call_count;
	     call++) {
		if (call->kind == CALL_LOOP && !known)
			known = call->function;
		if (call->kind == CALL_INTERPRETER &&
		    ((known && call->function == known) || is_piece_of_loop(weave, call)))
			call->kind = CALL_LOOP;
	}
}

static size_t count_runs(const struct weave_input *input)
{
	size_t runs = 0;

	for (size_t i = 0; i < input->frame_count; i++)
		runs += i == 0 || input->frames[i - 1].flags & FRAME_ENTRY;
	return runs;
}

/* The innermost loop may be between its call and its first frame, or the other way round. */
static bool dismiss_idle_loop(struct weave *weave, bool one_too_many)
{
	for (size_t i = 0; i < weave->call_count; i++) {
		struct native_call *call = &weave->calls[i];

		if (call->kind != CALL_LOOP)
			continue;
		bool below_anchor =
			call->frame.end && call->frame.end <= weave->input.anchor &&
			weave->input.anchor - call->frame.end < weave->input.stack.bytes;

		if (!below_anchor && !(one_too_many && i <= IDLE_LOOP_DEPTH))
			return false;
		call->kind = CALL_INTERPRETER;
		return true;
	}
	return false;
}

/* Gives the calls before each loop to the leaf of that loop's run of frames. */
static void share_out(struct weave *weave, bool whole)
{
	const struct weave_input *input = &weave->input;
	size_t caller = 0, from = 0;

	while (!input->cut || caller < CAPTURE_LEAF_FRAMES) {
		size_t to = from;

		while (to < weave->call_count && weave->calls[to].kind != CALL_LOOP)
			to++;
		bool is_last = to == weave->call_count, is_root = caller == input->frame_count;

		// Above the outermost Python frame, little is lost.
		weave->failed = is_last && !whole && !(is_root && caller);
		weave->segments[caller] =
			(struct weave_segment){ (uint16_t)from, (uint16_t)to, is_last && !whole };
		if (is_last || is_root)
			return;
		from = to + 1;
		while (++caller < input->frame_count &&
		       !(input->frames[caller - 1].flags & FRAME_ENTRY))
			;
	}
}

void weave_unwind(struct weave *weave, struct image *image, struct shelf *shelf,
		  const struct weave_input *input)
{
	weave->image = image;
	weave->shelf = shelf;
	weave->input = *input;
	weave->input.frame_count = MIN(input->frame_count, CAPTURE_MAX_FRAMES);
	weave->call_count = 0;
	memset(weave->segments, 0, (weave->input.frame_count + 1) * sizeof(weave->segments[0]));
	while (weave->input.frame_count &&
	       input->frames[weave->input.frame_count - 1].flags & FRAME_JOINED)
		weave->input.frame_count--;
	image_refresh_modules(image, TRUST_MAPS_FOR_NS);

	bool whole = follow_calls(weave);
	size_t runs = count_runs(&weave->input), loops = count_loops(weave);

	if (loops < runs) {
		find_nameless_loops(weave);
		loops = count_loops(weave);
	}
	loops -= dismiss_idle_loop(weave, whole && loops == runs + 1);
	// If the two stacks disagree, no native frame has a certain place.
	weave->failed = whole && !input->cut && loops != runs;
	if (!weave->failed)
		share_out(weave, whole);
}

/* One segment's way to the visitor. */
struct visit {
	const struct weave *weave;
	weave_visitor *visitor;
	void *context;
	const char *marker; /* to go before the next frame */
	/* Held back, since the next may be an inner layer of the same Cython function. */
	struct source_frame held;
	const struct module *held_module;
};

static void emit(struct visit *visit, const struct source_frame *frame, const char *library)
{
	if (visit->marker)
		visit->visitor(visit->context,
			       &(struct woven_frame){ visit->marker, "", .library = "" });
	visit->marker = NULL;
	visit->visitor(visit->context, &(struct woven_frame){ frame->name, frame->file, library,
							      frame->line, frame->first_line });
}

static void release_held(struct visit *visit)
{
	if (visit->held_module)
		emit(visit, &visit->held, visit->held_module->path);
	visit->held_module = NULL;
}

static bool is_plumbing(const struct source_frame *frame, enum call_kind kind)
{
	if (kind != CALL_INTERPRETER)
		// The C API has inline functions too.
		return frame->layer == CYTHON_HELPER || (strstr(frame->file, "/include/python3") &&
							 text_ends_with(frame->file, ".h"));
	for (size_t i = 0; i < ARRAY_LEN(plumbing_prefixes); i++)
		if (text_starts_with(frame->name, plumbing_prefixes[i]))
			return true;
	return frame->is_nameless || strstr(frame->name, "vectorcall");
}

static void visit_call(struct visit *visit, const struct native_call *call)
{
	const struct weave *weave = visit->weave;
	const struct module *module = maps_find_code(&weave->image->modules, call->address);

	if (module != visit->held_module)
		release_held(visit);
	if (!module)
		return;
	const struct source_site *site =
		image_name_code(weave->image, weave->shelf, module, call->address);

	if (!site && call->kind != CALL_INTERPRETER) {
		char name[CAPTURE_TEXT_BYTES] = NAME_GENERATED;

		if (module->inode)
			snprintf(name, sizeof(name), "%s+0x%" PRIx64, text_basename(module->path),
				 call->address - module->first.start);
		emit(visit, &(struct source_frame){ name, .file = "" },
		     module->path[0] ? module->path : "[anonymous]");
	}
	for (size_t i = 0; site && i < site->count; i++) {
		const struct source_frame *frame = &site->frames[i];

		if (is_plumbing(frame, call->kind))
			continue;
		if (!visit->held_module || !visit->held.layer ||
		    visit->held.layer >= frame->layer || !text_equal(visit->held.name, frame->name))
			release_held(visit);
		visit->held = *frame;
		visit->held_module = module;
	}
}

/* What starts a program or a thread, and the few lines of a `python` that is linked to a library.
 */
static bool is_start_up(const struct weave *weave, size_t index)
{
	const struct native_call *call = &weave->calls[index];
	const struct module *module = maps_find_code(&weave->image->modules, call->address);

	return call->kind != CALL_EXTENSION || !call->frame.end || !module ||
	       text_starts_with(text_basename(module->path), "python");
}

/* Where a thread without Python frames has left its start-up behind, if it ever does. */
static size_t skip_start_up(const struct weave *weave, struct weave_segment segment)
{
	for (size_t to = segment.to; to > segment.from; to--) {
		const struct native_call *call = &weave->calls[to - 1];

		if ((call->kind == CALL_INTERPRETER && call->frame.end) ||
		    !is_start_up(weave, to - 1))
			return to;
	}
	return segment.to;
}

void weave_visit(const struct weave *weave, size_t caller, weave_visitor *visitor, void *context)
{
	struct weave_segment segment = weave->segments[caller];
	struct visit visit = { weave, visitor, context,
			       .marker = segment.broken ? FRAME_NATIVE_LOST : NULL };
	bool above_python = caller && caller == weave->input.frame_count;
	bool in_builtin = !caller && weave->input.in_call;
	bool shows_generated = in_builtin;

	if (!weave->input.frame_count && !segment.broken)
		segment.to = (uint16_t)skip_start_up(weave, segment);
	for (size_t i = segment.to; i-- > segment.from;) {
		const struct native_call *call = &weave->calls[i];

		in_builtin &= call->kind != CALL_EXTENSION;
		if (i >= segment.from + SEGMENT_END_CALLS && i + SEGMENT_END_CALLS < segment.to) {
			release_held(&visit);
			visit.marker = FRAME_CUT;
		} else if (call->kind == CALL_INTERPRETER ? in_builtin
			   : call->kind == CALL_GENERATED
				   ? shows_generated
				   : !above_python || !is_start_up(weave, i)) {
			visit_call(&visit, call);
		}
	}
	release_held(&visit);
}
