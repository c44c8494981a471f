"""What routes ask for by type. Each is built once, in `create_app`."""

from typing import Annotated

from fastapi import Depends, Request

from transrec.core.settings import Settings
from transrec.serving.recommender import Recommender
from transrec.store.store import Store


# These are async so that FastAPI does not spend a thread on each.
async def _settings(request: Request) -> Settings:
    return request.app.state.settings


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _recommender(request: Request) -> Recommender:
    return request.app.state.recommender


RecommenderDep = Annotated[Recommender, Depends(_recommender)]
SettingsDep = Annotated[Settings, Depends(_settings)]
StoreDep = Annotated[Store, Depends(_store)]
