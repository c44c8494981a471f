"""One user and one item: why it scores as it does, and the rating that it would get."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel

from transrec.api.access import Role
from transrec.api.dependencies import RecommenderDep
from transrec.api.queries import CONTEXT_PAIRS, json_response, query_reader
from transrec.api.routing import Router
from transrec.core.ids import Id
from transrec.serving.explanations import Explanation
from transrec.serving.requests import ExplainOptions

router = Router(Role.API, tags=["Explanations"])

_explain_options = query_reader(ExplainOptions)


class ExplainQuery(ExplainOptions):
    context: list[str] = CONTEXT_PAIRS  # type: ignore[assignment]


class Rating(BaseModel):
    user_id: str
    item_id: str
    model: str | None
    rating: float


def _for_pair(options: Annotated[ExplainQuery, Query()]) -> None: ...


@router.bare("GET", "/explain", takes=_for_pair, response_model=Explanation)
async def explain(request: Request) -> Response:
    """The score that a list gives the item, in parts that add up, with the history items that raise it most."""
    return json_response(await request.app.state.recommender.explain(_explain_options(request)))


@router.get("/users/{user_id}/ratings/{item_id}")
async def predict_rating(user_id: Id, item_id: Id, recommender: RecommenderDep) -> Rating:
    """The rating that the user would give, from their ratings so far. A 409 where the model was trained without any."""
    rating, model = await recommender.rate(user_id, item_id)
    return Rating(user_id=user_id, item_id=item_id, model=model, rating=rating)
