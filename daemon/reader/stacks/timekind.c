#include "daemon/reader/stacks/timekind.h"

#include "common/base/text.h"

#define DEPTH_MAX 32
#define EVAL_CALLERS_MAX 64

/* These work for whoever calls them, the interpreter or an extension. */
static const char *const support_libraries[] = {
	"libc.so", "libc-",    "libm.so", "libm-",	 "libpthread",	"ld-",
	"[vdso]",  "libgcc_s", "librt",	  "libjemalloc", "libtcmalloc", "libmimalloc",
};

/* What lies between the sampled instruction and the innermost evaluation loop. */
struct path {
	bool in_extension;
	bool reached_loop;
	bool through_eval_caller;
	size_t depth;
};

bool timekind_is_extension(const struct image *image, const struct module *module)
{
	// Code from no file comes from a JIT, and only the bytecode can tell whose.
	if (module->first.start == image->interpreter_module || !module->path[0])
		return false;
	for (size_t i = 0; i < ARRAY_LEN(support_libraries); i++)
		if (text_starts_with(text_basename(module->path), support_libraries[i]))
			return false;
	return true;
}

static bool step(struct image *image, struct shelf *shelf, struct unwinder *unwinder,
		 const struct module *module, struct native_frame *out)
{
	struct binary *binary = unwinder->registers.sp ? image_binary(image, shelf, module) : NULL;

	return unwind_step(unwinder, module, binary, out);
}

/* Whatever enters the loop also sets Python frames up and takes them down, named or not. */
static void learn_eval_caller(struct image *image, struct shelf *shelf, struct unwinder *unwinder)
{
	const struct module *module = image_find_code(image, unwinder_address(unwinder));
	struct native_frame frame;

	if (!module || module->first.start != image->interpreter_module)
		return;
	step(image, shelf, unwinder, module, &frame);
	if (frame.function && image->eval_callers.len < EVAL_CALLERS_MAX)
		map_put(&image->eval_callers, frame.function, &image->eval_callers);
}

static struct path follow(struct image *image, struct shelf *shelf, struct unwinder *unwinder,
			  raddr_t anchor)
{
	bool learns = !layout_has_inline_frames(image->python.layout);
	struct path path = { 0 };

	for (bool more = unwinder->registers.pc; more && path.depth < DEPTH_MAX; path.depth++) {
		raddr_t address = unwinder_address(unwinder), sp = unwinder->registers.sp;
		struct native_frame frame;

		path.reached_loop = range_holds(image->eval_loop, address);
		if (path.reached_loop && !learns)
			break;
		const struct module *module = image_find_code(image, address);

		path.in_extension = module && timekind_is_extension(image, module);
		if (!module || path.in_extension)
			break;
		more = step(image, shelf, unwinder, module, &frame);
		// The loop's cold part and its tail-calling forms have no symbol, but hold the
		// anchor.
		path.reached_loop |= anchor >= sp && anchor < frame.top;
		if (path.reached_loop) {
			if (more && learns)
				learn_eval_caller(image, shelf, unwinder);
			break;
		}
		path.through_eval_caller |= map_get(&image->eval_callers, frame.function) != NULL;
	}
	return path;
}

bool timekind_is_native(struct image *image, struct shelf *shelf, struct unwinder unwinder,
			raddr_t anchor, enum leaf_activity leaf)
{
	bool has_stack = unwinder.registers.sp;
	struct path path = follow(image, shelf, &unwinder, anchor);

	if (path.in_extension)
		return true;
	if (leaf == LEAF_NO_CALL || (path.reached_loop && path.depth == 0))
		return false;
	if (leaf == LEAF_CALL)
		return true;
	if (layout_has_inline_frames(image->python.layout) || !has_stack)
		return false;
	return !path.through_eval_caller && !(path.reached_loop && path.depth <= 2);
}
