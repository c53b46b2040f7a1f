/* A C extension that works, sleeps and calls back into Python. Marks name the expected lines. */
#include <Python.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inlined_loop(long count)
{
	// clang-format off
	for (long i = 0; i < count; i++) sink += (unsigned long)i; // INLINED
	// clang-format on
}

static APART void burn(long count)
{
	inlined_loop(count); // INLINING
	sink++;
}

static APART PyObject *relay(PyObject *callable)
{
	PyObject *result = PyObject_CallObject(callable, NULL); // CALLBACK

	sink++;
	return result;
}

static PyObject *call_back(PyObject *module, PyObject *callable)
{
	PyObject *result = relay(callable);

	sink++;
	return result;
}

static PyObject *work(PyObject *module, PyObject *count)
{
	burn(PyLong_AsLong(count)); // WORK
	Py_RETURN_NONE;
}

static PyObject *read_clock(PyObject *module, PyObject *count)
{
	struct timespec now;

	for (long left = PyLong_AsLong(count); left > 0; left--)
		clock_gettime(CLOCK_MONOTONIC, &now);
	Py_RETURN_NONE;
}

static APART void doze(void)
{
	struct timespec time = { 600, 0 };

	nanosleep(&time, NULL); // DOZE
	sink++;
}

static PyObject *nap(PyObject *module, PyObject *unused)
{
	PyThreadState *state = PyEval_SaveThread();

	doze();
	PyEval_RestoreThread(state);
	Py_RETURN_NONE;
}

static void *deaf_main(void *count)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	burn((long)count);
	return NULL;
}

static void *foreign_main(void *count)
{
	burn((long)count);
	return NULL;
}

static PyObject *work_in_thread(PyObject *module, PyObject *count)
{
	pthread_t thread;

	pthread_create(&thread, NULL, foreign_main, PyLong_AsVoidPtr(count));
	pthread_join(thread, NULL);
	pthread_create(&thread, NULL, deaf_main, PyLong_AsVoidPtr(count));
	pthread_join(thread, NULL);
	Py_RETURN_NONE;
}

static volatile long handler_count;

static void on_signal(int number)
{
	burn(handler_count);
	sink++;
}

static PyObject *work_in_handler(PyObject *module, PyObject *count)
{
	handler_count = PyLong_AsLong(count);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	Py_RETURN_NONE;
}

/* No unwind table, and no frame pointer to go by. */
void without_tables(long count);
__asm__(".text\n.type without_tables, @function\nwithout_tables:\n"
#ifdef __x86_64__
	"push %rbp\nxor %ebp, %ebp\n1: dec %rdi\njnz 1b\npop %rbp\nret\n"
#else
	"mov x1, x29\nmov x29, 0\n1: subs x0, x0, 1\nb.ne 1b\nmov x29, x1\nret\n"
#endif
	".size without_tables, . - without_tables\n");

static PyObject *work_blindly(PyObject *module, PyObject *count)
{
	without_tables(PyLong_AsLong(count));
	Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
	{ "call_back", call_back, METH_O },
	{ "work", work, METH_O },
	{ "read_clock", read_clock, METH_O },
	{ "nap", nap, METH_NOARGS },
	{ "work_in_thread", work_in_thread, METH_O },
	{ "work_in_handler", work_in_handler, METH_O },
	{ "work_blindly", work_blindly, METH_O },
	{ 0 },
};

static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods };

PyMODINIT_FUNC PyInit_extension(void)
{
	PyObject *module = PyModule_Create(&definition);

#ifdef Py_GIL_DISABLED
	PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
	return module;
}
