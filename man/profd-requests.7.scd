profd-requests(7)

# NAME

profd-requests - endpoints, and single slow requests

# DESCRIPTION

In a web service or a task queue, each sample knows its _endpoint_: the pattern of the route
that was being served, or the name of the task. This needs no setting, and nothing in the
program.

```
profctl report web --by endpoint --mode wall
profctl tree web --endpoint 'GET /orders/*' --mode wall
profctl slow web
```

*--by endpoint* and *--endpoint* work in every view and export, for CPU time, waits and the
heap. *profctl slow* lists the slowest single requests, with the lines where each spent its
time. *profctl*(1) describes all three, and *profd-recipes*(7) uses them.

# FRAMEWORKS

[[ *Framework*
:[ *Endpoint*
:[ *Tested releases*
|  Django, sync and async
:  GET /orders/<int:key>
:  3.2, 6.0
|  Flask
:  GET /orders/<key>
:  2.2, 3.1
|  FastAPI and Starlette
:  GET /orders/{key}
:  0.92 with 0.26, 0.135 with 1.6
|  aiohttp
:  GET /orders/{key}
:  3.8, 3.14
|  Celery
:  shop.tasks.send_mail
:  5.2, 5.6

They are tested under gunicorn (sync, threads and gevent), uvicorn and uWSGI. Under another
WSGI or ASGI server, endpoints are found in the same way. Any other framework has none.

A pattern that is not ASCII, or has more than 255 characters, gives way to the name of its
view. A method that is not one of the usual ones shows as OTHER. A recording tells 2,048
endpoints apart, and calls any more _[other endpoints]_.

# WHAT BELONGS TO A REQUEST

*Middleware* runs before a route has been chosen. Its time goes to the endpoint that the same
path has been seen to lead to, or a path that differs only in ids. An id is a part of the
path that has a digit. Until profd has seen that, and for a path that leads nowhere, the time has
no endpoint.

*Awaited time* counts once for each request, however many tasks its framework uses for it. With
*--mode wall* and *--by endpoint* or *--endpoint*, it is added to _wait\_s_, and WHY calls it
_await_. WALL is then the time that the requests took, under an event loop as under threads. The
HTML page's wall time is the same, but its waiting leaves awaits out.
Where a process has more than 256 asyncio tasks, what middleware awaits has no endpoint.

*A thread pool's work* belongs to the request that awaits it: FastAPI's plain handlers and
dependencies, Django's *sync_to_async*, and *run_in_executor*. That needs CPython 3.10 or later.
On an overloaded machine the thread can start before the request awaits it, and its first few
milliseconds then have no endpoint.
WALL counts this work and not the await for it. Only among an endpoint's lines does a direct
*run_in_executor* or *to_thread* show as both.

*Starlette's background tasks* and aiohttp's websockets belong to their endpoint, but are no part
of a slow request, since the client has had its answer.

*A task or thread that a handler starts* has no endpoint, except in a pool's work for a task that
has a variable _request_. The time for which the handler waits for it has one.

*Memory* belongs to the request that allocated it. What C code allocates after letting go of the
GIL has no endpoint, and neither has any memory in a free-threaded CPython or in CPython 3.11.0.

profd learns where a framework keeps its route from the first samples of each process. For
about a tenth of a second of that process's first request, there is no endpoint yet.

# TEMPLATES

While Django renders a template, its line stands in the stack, as the function _<template>_, for
up to six levels of nested tags. *--mine* charges the time to that line. This holds for CPU
time and a thread's waits. Jinja's templates are code of their own; see *SOURCE FILES* in *profctl*(1).

# HOW SHORT A REQUEST CAN BE SEEN

A thread is seen about every 10 ms, or less often if the heading says that the rate is
capped. A suspended task or greenlet is seen about every 50 ms, or less often where there are
many, since these looks get a quarter of the overhead cap. A request counts from when it was first seen, or under gunicorn from the server's own note
of its start, to when it was last seen. It is kept if that is 50 ms or more.

The next request often has the very same addresses as the last, so profd joins two samples only
where something proves them to be of one request. gunicorn and Celery note each start, and up to
CPython 3.13 every dict has a version. From 3.14:

- Under uvicorn and aiohttp, a request is timed only by the looks at its task, and only while the
  process has at most 256 tasks.
- Under uWSGI and other WSGI servers, only one unbroken wait is seen as a slow request. It is
  marked _start not seen_, since the request may have been longer.

Under ASGI servers other than uvicorn, only Django's requests are timed, up to CPython 3.13. Under WSGI
servers other than gunicorn, the streaming of a response is no part of its request. A request
during which the machine's clock is set is left out.

# WHAT IS STORED

Patterns, and the names of views and tasks. The real path is copied with a sample, hashed in the
sandboxed reader, and dropped. Neither it nor its hash is stored. Query strings, headers, arguments
and SQL are never stored.

*profd attach --no-endpoints*, or *endpoints = no* in a rule, turns all of this off.

# SEE ALSO

*profctl*(1), *profd-recipes*(7), *profd-waits*(7), *profd-python*(3)
