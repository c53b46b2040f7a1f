import asyncio

import fastapi
import work
from starlette.applications import Starlette
from starlette.endpoints import HTTPEndpoint
from starlette.responses import PlainTextResponse
from starlette.routing import Route

asgi = fastapi.FastAPI()


@asgi.middleware("http")
async def timing(request, call_next):
    work.do("before", request.headers.get("Kind"))
    response = await call_next(request)
    work.do("after", request.headers.get("Kind"))
    return response


@asgi.get("/orders/{key}")
async def order(key: str):
    work.do("view", "order")


@asgi.post("/orders/{key}")
def amend(key: str):
    work.do("view", "amend")


def load_report():
    work.do("view", "report")


@asgi.get("/report", dependencies=[fastapi.Depends(load_report)])
async def report():
    pass


class Audit(HTTPEndpoint):
    async def get(self, request):
        work.do("view", "audit")
        return PlainTextResponse("ok")


asgi.mount("/staff", Starlette(routes=[Route("/audit", Audit)]))


@asgi.get("/pay/{key}")
def pay(key: str):
    work.pay(key)


@asgi.get("/await/{key}")
async def pay_async(key: str):
    await work.pay_async(key)


@asgi.get("/crowd")
async def crowd():
    work.gather_crowd()


@asgi.get("/linger")
async def linger():
    await work.linger()


@asgi.get("/hand-over")
async def hand_over(request: fastapi.Request):
    work.burn(0.01)
    work.KEPT.append(asyncio.create_task(work.follow_up(request)))


@asgi.get("/later/{key}")
async def later(key: str, tasks: fastapi.BackgroundTasks):
    for _ in range(4):
        tasks.add_task(work.pay if key == "slow" else work.pay_async, key)


@asgi.get("/stream/{key}")
async def stream(key: str):
    async def body():
        yield "paying"
        await work.pay_async(key)

    return fastapi.responses.StreamingResponse(body())


@asgi.get("/keep")
def keep():
    work.keep()
