import asyncio
import os

import django.conf
import work
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import include, path, re_path
from django.utils.decorators import sync_and_async_middleware
from django.views import View

django.conf.settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="not secret",
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=[f"{__name__}.timing"],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": [os.path.join(os.path.dirname(__file__), "templates")],
        }
    ],
)


@sync_and_async_middleware
def timing(get_response):
    def around(request):
        work.do("before", request.headers.get("Kind"))
        response = get_response(request)
        work.do("after", request.headers.get("Kind"))
        return response

    async def around_async(request):
        work.do("before", request.headers.get("Kind"))
        response = await get_response(request)
        work.do("after", request.headers.get("Kind"))
        return response

    return around_async if asyncio.iscoroutinefunction(get_response) else around


def order(request, key):
    work.do("view", "order" if request.method == "GET" else "amend")
    return HttpResponse("ok")


class Page(View):
    def get(self, request):
        work.do("view", self.kind)
        return HttpResponse("ok")


class Report(Page):
    kind = "report"


class Audit(Page):
    kind = "audit"


def pay(request, key):
    work.pay(key)
    return HttpResponse("ok")


async def pay_async(request, key):
    await work.pay_async(key)
    return HttpResponse("ok")


def keep(request):
    work.keep()
    return HttpResponse("ok")


class Row:
    cheap = 1

    def costly(self):
        work.burn(0.005)


def listing(request):
    return render(request, "list.html", {"rows": [Row()] * 10})


urlpatterns = [
    path("orders/<key>", order),
    re_path(r"^report$", Report.as_view()),
    path("staff/", include([path("audit", Audit.as_view())])),
    path("pay/<key>", pay),
    path("await/<key>", pay_async),
    path("keep", keep),
    path("list", listing),
]

app = get_wsgi_application()
asgi = get_asgi_application()
