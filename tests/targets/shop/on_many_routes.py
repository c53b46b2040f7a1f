import socket
import sys

import work
from aiohttp import web


async def page(request):
    work.burn(0.001)
    return web.Response()


app = web.Application()
for name in ("report", *range(2600)):
    app.router.add_get(f"/{name}", page)
web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
