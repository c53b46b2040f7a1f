import asyncio
import socket
import sys

import work
from aiohttp import web


@web.middleware
async def timing(request, handler):
    work.do("before", request.headers.get("Kind"))
    response = await handler(request)
    work.do("after", request.headers.get("Kind"))
    return response


async def order(request):
    work.do("view", "order" if request.method == "GET" else "amend")
    return web.Response()


class Page(web.View):
    async def get(self):
        await asyncio.get_running_loop().run_in_executor(None, work.do, "view", self.kind)
        return web.Response()


class Report(Page):
    kind = "report"


class Audit(Page):
    kind = "audit"


async def pay_async(request):
    await work.pay_async(request.match_info["key"])
    return web.Response()


async def keep(request):
    work.keep()
    return web.Response()


staff = web.Application()
staff.router.add_view("/audit", Audit)
app = web.Application(middlewares=[timing])
app.router.add_route("*", "/orders/{key}", order)
app.router.add_view("/report", Report)
app.router.add_get("/await/{key}", pay_async)
app.router.add_get("/keep", keep)
app.add_subapp("/staff", staff)
web.run_app(app, sock=socket.socket(fileno=int(sys.argv[1])), print=None)
