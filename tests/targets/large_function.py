"""One function of 70,000 lines, whose last is hot. Prints that line's number."""

from harness import answer, ready, run

lines = ["def large(skip, total=0):", "    if not skip:"]
for number in range(20000):
    lines += [f"        total += {number}", *[""] * (number % 6)]
lines.append("    for i in range(50000): total += i")
space = {}
exec(compile("\n".join(lines), "<large>", "exec"), space)
ready()
answer(len(lines))
run(lambda: space["large"](True) is None)
