// C++ names: a namespace, a class template and an inlined method.
namespace geometry {
template <typename T> struct Grid {
	volatile T cell;

	void fill(long count) { for (long i = 0; i < count; i++) cell = i; } // FILL
	__attribute__((noinline)) void refine(long count) { fill(count); cell = 0; }
};
}

extern "C" void run(long count)
{
	geometry::Grid<double> grid;

	grid.refine(count);
}
