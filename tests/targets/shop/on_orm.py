"""A Django shop with an N+1 query in a generic view's template, under a timing middleware."""

import os
import time

import django.conf
import work

django.conf.settings.configure(
    ROOT_URLCONF=__name__,
    SECRET_KEY="not secret",
    ALLOWED_HOSTS=["*"],
    MIDDLEWARE=[f"{__name__}.timing"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": [os.path.join(os.path.dirname(__file__), "templates")],
        }
    ],
)
django.setup()

from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.urls import path  # noqa: E402
from django.views.generic import ListView  # noqa: E402


class Customer(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Order(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)

    class Meta:
        app_label = "shop"


def timing(get_response):
    def around(request):
        start = time.monotonic()
        response = get_response(request)
        response["Took"] = time.monotonic() - start
        return response

    return around


def pay(request, key):
    work.pay(key)
    return HttpResponse("ok")


urlpatterns = [
    path("orders/", ListView.as_view(model=Order, template_name="orders.html")),
    path("pay/<key>", pay),
    path("report", lambda request: HttpResponse("ok")),
]

with connection.schema_editor() as editor:
    editor.create_model(Customer)
    editor.create_model(Order)
for number in range(150):
    Order.objects.create(customer=Customer.objects.create(name=f"customer {number}"))
app = get_wsgi_application()
