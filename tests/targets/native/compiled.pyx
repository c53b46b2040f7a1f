# cython: language_level=3


cdef double sum_roots(long count):
    cdef double total = 1
    cdef long i
    for i in range(count): total += i / total  # ROOTS
    return total


cdef class Solver:
    cpdef double solve(self, long count):
        return sum_roots(count)  # SOLVE


def run_all(count):
    return getattr(Solver(), "solve")(count)  # RUN
