"""What the router and the error handlers do for every route, shown on a few routes made for the purpose."""

from typing import Annotated
from urllib.parse import quote

import pytest
from fastapi import Query, Request, Response
from hypothesis import HealthCheck, given
from hypothesis import settings as examples
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict

from transrec.api import app
from transrec.api.access import Role
from transrec.api.routing import MAX_BODY_BYTES, Router
from transrec.core import errors
from transrec.core.ids import Id

router = Router(Role.ADMIN, prefix="/probe")


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid")
    count: int


def parameters(name: Id, limit: int = 1, tag: Annotated[list[str], Query()] = ()):
    return name


router.get("/parsed/{name}")(parameters)


@router.bare("GET", "/bare/{name}", takes=parameters)
async def bare(request: Request) -> Response:
    return Response(request.path_params["name"])


@router.post("/lines")
def post_lines(lines: list[Line]):
    return len(lines)


@router.get("/raise/{kind}")
def fail(kind: str):
    raise getattr(errors, kind, RuntimeError)("postgresql://me:hunter2@db/shop failed")


@pytest.fixture
def client(monkeypatch, connect, settings):
    monkeypatch.setattr(app, "ROUTERS", [*app.ROUTERS, router])
    return connect(settings)


def detail(reply, status):
    assert reply.status_code == reply.json()["status"] == status
    assert reply.headers["Content-Type"] == "application/problem+json"
    return reply.json()["detail"]


@examples(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.sampled_from("a/%2F?#+ é🙂\\") | st.characters(exclude_categories=["C"]), min_size=1, max_size=20))
def test_any_id_survives_a_path(client, name):
    encoded = quote(name, safe="").replace(".", "%2E")
    assert client.get(f"/probe/parsed/{encoded}").json() == name
    assert client.get(f"/probe/bare/{encoded}").text == name


@pytest.mark.parametrize("kind", ["parsed", "bare"])
def test_both_kinds_of_route_have_the_same_guards(client, kind):
    path = f"/probe/{kind}/x"
    assert client.get(f"{path}?limit=2&tag=a&t%61g=b&").status_code == 200
    assert detail(client.get(f"{path}?limti=2"), 422) == "limti: unknown query parameter. Try limit."
    assert detail(client.get(f"{path}?name=y"), 422).startswith("name: unknown query parameter")
    assert detail(client.get(f"{path}?limit=1&limit=2"), 422).startswith("limit: given more than once")
    assert detail(client.get(f"{path}%FF"), 422) == "name: not percent-encoded UTF-8."
    assert detail(client.get(path, headers={"Authorization": "Bearer wrong"}), 401)
    documented = client.get("/openapi.json").json()["paths"][f"/probe/{kind}/{{name}}"]["get"]["parameters"]
    assert [parameter["name"] for parameter in documented] == ["name", "limit", "tag"]


def test_a_bad_body_names_the_field(client):
    def post(body, media_type="application/json"):
        return client.post("/probe/lines", content=body, headers={"Content-Type": media_type})

    assert detail(post('[{"count": 1}, {"count": NaN}]'), 422).startswith("[1].count: ")
    assert detail(post('[{"count": 1, "cuont": 2}]'), 422) == "[0].cuont: unknown field."
    assert detail(post('[{"count": 1, "\\ud800": 2}]'), 422).startswith("[0]")
    assert detail(post("[{}, {}, {}, {}, {}]"), 422).endswith("And 2 more.")
    assert detail(post("[{"), 422).startswith("body: not valid JSON")
    assert detail(post("[" * 100_000), 400)
    assert "application/json" in detail(post("[]", "application/x-www-form-urlencoded"), 415)


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(client):
    blanks = b" " * MAX_BODY_BYTES
    assert client.post("/probe/lines", content=blanks[2:] + b"[]").json() == 0
    assert "16 MiB" in detail(client.post("/probe/lines", content=blanks + b"[]"), 413)
    assert "16 MiB" in detail(client.post("/probe/lines", content=iter([blanks, b"[]"])), 413)


def test_errors_map_to_statuses_and_keep_passwords_out(client):
    for kind, status in {
        "InvalidInput": 422,
        "NotFound": 404,
        "Conflict": 409,
        "Gone": 410,
        "Unavailable": 503,
    }.items():
        reply = client.get(f"/probe/raise/{kind}")
        assert detail(reply, status) == "postgresql://me:***@db/shop failed"
        assert ("Retry-After" in reply.headers) == (status == 503)
    reply = client.get("/probe/raise/anything-else")
    assert reply.headers["X-Request-ID"] in detail(reply, 500)
    assert "hunter2" not in reply.text


def test_unknown_routes_and_methods(client):
    assert "/docs" in detail(client.get("/nothing"), 404)
    reply = client.post("/items/i1")
    assert detail(reply, 405)
    assert reply.headers["Allow"] == "DELETE, GET, PATCH, PUT"


def test_a_callers_request_id_is_kept_if_it_is_plain(client):
    assert client.get("/healthz", headers={"X-Request-ID": "trace-7"}).headers["X-Request-ID"] == "trace-7"
    assert client.get("/healthz", headers={"X-Request-ID": '"<b>'}).headers["X-Request-ID"].isalnum()
