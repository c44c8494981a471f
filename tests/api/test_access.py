"""Every route in the OpenAPI document, held to the rule for keys."""

import re

import pytest

from tests.conftest import ADMIN_KEY

API_KEY = "api-key-for-tests"
OPEN = {"GET /", "GET /healthz", "GET /readyz"}
FOR_THE_API_KEY = {
    "GET /users/{user_id}/recommendations",
    "POST /recommendations",
    "GET /items/{item_id}/similar",
    "POST /assortments",
    "GET /explain",
    "GET /users/{user_id}/ratings/{item_id}",
    "GET /metrics",
    "GET /metrics/quality",
    "POST /events",
}
LIST = "/users/u1/recommendations"


def keyless(client):
    del client.headers["Authorization"]
    return client


def operations(client):
    paths = client.get("/openapi.json").json()["paths"]
    return {f"{method.upper()} {path}": operation for path in paths for method, operation in paths[path].items()}


def refusal(client, route, key=None):
    method, path = re.sub(r"\{\w+\}", "1", route).split()
    status = client.request(method, path, headers={"Authorization": f"Bearer {key}"} if key else {}).status_code
    return status if status in (401, 403) else None


@pytest.mark.parametrize(
    ("changes", "api_key_asked"), [({}, False), ({"api_key": API_KEY}, True), ({"host": "0.0.0.0"}, True)]
)
def test_every_route_asks_for_its_key(configure, connect, changes, api_key_asked):
    settings = configure(**changes)
    client = keyless(connect(settings))
    api_key = client.app.state.store.keys.pair(settings).api
    routes = operations(client)
    assert set(routes) > OPEN | FOR_THE_API_KEY
    for route, operation in routes.items():
        if route in OPEN:
            expected, schemes = [None, None, None, None], []
        elif route in FOR_THE_API_KEY:
            expected, schemes = [401 if api_key_asked else None, 401, None, None], ["apiKey", "adminKey"]
        else:
            expected, schemes = [401, 401, 403, None], ["adminKey"]
        assert [refusal(client, route, key) for key in (None, "wrong", api_key, ADMIN_KEY)] == expected, route
        assert [name for choice in operation["security"] for name in choice] == schemes, route


def test_only_pages_stand_outside_the_openapi_document(client):
    undocumented = {route.path for route in client.app.routes if not getattr(route, "include_in_schema", False)}
    assert all(re.match(r"/(docs|openapi\.json$|static)", path) for path in undocumented), undocumented


def test_keyless_loopback_serves_this_machine_only(client):
    def status(headers):
        return client.get(LIST, headers=headers).status_code

    keyless(client)
    for local in [
        {},
        {"Host": "localhost:8000"},
        {"Host": "[::1]:8000"},
        {"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "none"},
    ]:
        assert status(local) == 200, local
    for foreign in [
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example"},
        {"Host": "localhost.shop.example:8000"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ]:
        assert status(foreign) == 401, foreign
        assert status(foreign | {"Authorization": f"Bearer {ADMIN_KEY}"}) == 200, foreign


def test_the_key_is_checked_before_the_body_is_read(client):
    reply = keyless(client).post("/jobs", content="{", headers={"Content-Type": "application/json"})
    assert reply.status_code == 401
    assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert "transrec keys" in reply.json()["detail"]
