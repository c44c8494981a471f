"""The dashboard's page, which needs no key, and its data, which does."""

from pathlib import Path
from typing import Annotated, get_args

from fastapi import Query
from fastapi.responses import FileResponse, HTMLResponse

from transrec.api.access import Role
from transrec.api.dependencies import SettingsDep, StoreDep
from transrec.api.routing import Router
from transrec.core.errors import NotFound
from transrec.core.ids import Id
from transrec.core.recipe import AlgorithmName
from transrec.store.overview import Entry, Matches, Summary

pages = Router(Role.ANYONE, tags=["Dashboard"])
data = Router(Role.ADMIN, tags=["Dashboard"])

_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@pages.get("/", response_class=HTMLResponse)
async def open_dashboard() -> FileResponse:
    """The dashboard. It takes the admin key from `/#key=…`, or asks for it."""
    return await read_file("index.html")


@pages.get("/static/{name}", include_in_schema=False)
async def read_file(name: str) -> FileResponse:
    if name not in _FILES:
        raise NotFound("The dashboard has no such file.")
    return FileResponse(_FILES[name], headers=_HEADERS)


@data.get("/dashboard/summary")
def summarise(store: StoreDep) -> Summary:
    """How many events, users and items are stored, and the events over time."""
    return store.overview.summary()


@data.get("/dashboard/synthetic")
def is_synthetic(settings: SettingsDep) -> bool:
    """Whether the data is made up, as that of `transrec demo` is."""
    return settings.synthetic_mark.exists()


@data.get("/dashboard/search")
def search(store: StoreDep, q: Id | None = None) -> Matches:
    """A few users and items whose id or attributes hold that text. Without it, some that were active lately."""
    return store.overview.search(q or "")


@data.get("/dashboard/items")
def describe_items(store: StoreDep, id: Annotated[list[Id], Query(max_length=100)]) -> list[Entry]:
    """The attributes of several items at once."""
    return store.overview.describe_items(id)


@data.get("/dashboard/algorithms")
async def list_algorithms() -> list[str]:
    """What a job can train."""
    return list(get_args(AlgorithmName))
