"""A Django site for the tests to run under gunicorn."""

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect, JsonResponse
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1", "localhost", "shop.internal"],
    DATA_UPLOAD_MAX_MEMORY_SIZE=None,
    ROOT_URLCONF=__name__,
    SECRET_KEY="made-up",
)


def upload(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"read": len(request.body)})


def account(request: HttpRequest) -> HttpResponse:
    return HttpResponseRedirect(request.build_absolute_uri("/login?next=account"))


urlpatterns = [path("upload", upload), path("account", account)]
application = get_wsgi_application()
