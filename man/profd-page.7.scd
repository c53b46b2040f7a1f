profd-page(7)

# NAME

profd-page - explore a recording in a browser, from a file or from a server

# SYNOPSIS

```
profctl export web -o web.html
profctl export web --last 10m --mine -o web.html
```

*profctl serve* [*--fleet* _URL_]

# DESCRIPTION

The page shows a recording over time, and lets its reader narrow it to any time,
process, thread, task, endpoint or window. Its numbers are those of *profctl report*
under the same filters.

*profctl export* writes the page as one file, which loads nothing from the network.
*profctl serve* offers the same page at _http://127.0.0.1:7763/_, over all of history.
Both need JavaScript and a browser from 2024 or later.

The view is in the address, so reloading, Back and a pasted link all work.

*The page holds source code*: five lines on each side of every sampled line, and the first
line of its function. It also holds file paths, command lines and any holders that it
shows. Bear that in mind before you send it.

# NARROWING

The line under the charts names the *slice* that everything below it is about.

*Time*
	Drag over the charts to select a time, and click them to drop it. *Zoom in* makes the
	selection fill the charts. The two boxes take a time of day, a date, the name of a
	mark, _last minute_, _2 hours ago_ or an ISO time with a zone. All other times, typed or
	shown, are in the zone at the top of the page: the browser's, or UTC.

*Endpoints, windows, hosts, processes, threads, tasks*
	Click one to pick it, and again to drop it. Picks in several lists combine, and each
	list shows its amounts under the other lists' picks. A process is picked without its
	children, like a row of *report --by process*. RSS and the size of the heap belong to whole
	processes, so they say "unfiltered" under a narrower pick.

*Own code only*
	Charges the time of libraries to the lines that called them, as *--mine* does.

*Weigh by*
	Chooses the column for the flame graph, the lists, the order of the table and the comparison.

The filters of the export itself stay in force, and the slice names them. *--mine*, *--mode*
and *--column* only choose what the page opens with.

# VIEWS

A view appears where there is data for it.

*Overview*
	The main figures, the flame graph, and findings: deaths, leaks, lines that block an event
	loop, the slowest request, the line that held most of the heap at its peak, and lines with
	10% of the CPU time, the GPU time, the waiting or the memory.

*Table*
	Every function, line, file or owner, with every column. It sorts and filters.

*Source*
	One file, with the numbers of each line. Native code counts with the line that called it.

*Requests*
	Endpoints, windows with the lengths of their openings, and the 1,000 slowest requests. Each
	request opens as a flame graph. An endpoint's wall time includes what its requests awaited,
	as under *--mode wall*; "Waiting" is only that of threads.

*Waits*
	The lines that waited and why, those that held the GIL meanwhile, and tasks.

*Memory*
	Leaks with their callers, and the lines of the heap. Leaks are judged over all the time
	that the page has loaded, whatever is selected.

	Holders and the account of memory are in no recording, and the page never reads a
	process. It shows what *profctl holders* and *profctl memory* last told the user who exports
	or serves it, with the time of that look.

*Exits*
	The last 200 processes that ended badly, as *profctl exits* has them. An export with
	*--include* or *--exclude* leaves their stacks out.

*Compare*
	Two times, per second: the sides of a mark, or any two that you drag or type. A click on a
	mark in the charts leads here. The judgement of noise is that of *profctl diff*. Where
	time is in steps of more than a second, it sees how much the steps differ and not the
	seconds, so the two can disagree about a change near the limit. The flame graph is
	coloured like that of *diff -o*, by the size of each change; pale colours may be noise.
	Lost samples and a lowered rate are told for each side.

## The flame graph

Callers are above callees, unless it is *Inverted*. A frame is labelled with its function's
heaviest line, and the text under the graph links to that line. Frames that are too narrow
to draw form one striped block, and a click lists them.

A search looks at every frame's name and path, drawn or not, and gives their share. Enter
goes from match to match, and zooms as far as it takes to read each.

[[ *Key*
:< *Does*
|  /
:  goes to the search box
|  arrows
:  move from frame to frame; on the charts, move the selection, and with Shift lengthen it
|  Enter
:  zooms to the frame
|  Escape
:  zooms out; on the charts, drops the selection

# STEPS OF TIME

The page holds time in at most about 600 steps, of a second or longer, which never cross a
mark. It takes longer steps until it holds no more than a million numbers, which is some
4 MB beside the names and the source. It says so where a step is longer than a second.
A selection takes whole steps. For finer ones, export a shorter time.

History that has been rolled up counts in whole pieces too; see *profd.conf*(5).

# THE SERVED PAGE

The first screen lists the recordings. With *--fleet* it also lists the fleet's services and
hosts, and takes labels such as _web,track=canary_. The page asks the server again for each zoom,
so it goes from a month down to a second, or in a fleet to a minute.

*Follow live* renews the page every two seconds, or less often where that would keep the
server busy. It stops once you select a time. *Download* saves what the charts show as a file.

See *profd-fleet*(7) for addresses, tokens and the other paths.

# SEE ALSO

*profctl*(1), *profd.conf*(5), *profd-fleet*(7), *profd-formats*(7)
