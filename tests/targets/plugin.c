/* Builds of this with two values of CALLED differ in nothing but the function that they import. */
long CALLED(long argument);
long call(long argument);

long call(long argument)
{
	return CALLED(argument);
}
