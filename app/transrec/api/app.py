"""Puts the API together."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from transrec.api import analyses, catalogue, events, experiments, explanations, health, jobs, lists, metrics, models
from transrec.api.access import Access
from transrec.api.dashboard import routes as dashboard
from transrec.api.middleware import Observer
from transrec.api.openapi import DESCRIPTION, document_keys_and_errors
from transrec.api.routing import Dispatcher
from transrec.core.settings import Settings
from transrec.serving.recommender import Recommender
from transrec.store.group_commit import GroupCommit
from transrec.store.store import Store

# A request tries the routes in this order, so the busiest come first.
ROUTERS = [
    lists.router,
    events.router,
    explanations.router,
    metrics.router,
    health.router,
    models.quality_router,
    models.router,
    analyses.router,
    jobs.router,
    experiments.router,
    events.admin_router,
    catalogue.items,
    catalogue.users,
    dashboard.data,
    dashboard.pages,
]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Starts what runs in the background, and stops it. What can fail for a user's reason belongs in `create_app`."""
    async with AsyncExitStack() as stack:
        stack.callback(app.state.store.close)
        await stack.enter_async_context(app.state.recommender)
        yield


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="transrec",
        version=version("transrec"),
        description=DESCRIPTION,
        routes=[route for router in ROUTERS for route in router.routes],
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    # In place of FastAPI's five layers, whose work these two do faster.
    app.middleware_stack = Observer(Dispatcher(app.router), log_every_request=settings.log_level == "debug")
    document_keys_and_errors(app)
    app.state.settings = settings
    app.state.store = store = Store.open(settings)
    app.state.group_commit = GroupCommit(store.events)
    app.state.access = Access(settings, store.keys.pair(settings))
    app.state.recommender = Recommender(settings, store)
    return app
