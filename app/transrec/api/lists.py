"""Lists of items: for a user, a session, a group or an item."""

from typing import Annotated

from fastapi import Query, Request, Response

from transrec.api.access import Role
from transrec.api.queries import CONTEXT_PAIRS, json_response, path_id, query_reader
from transrec.api.routing import Router
from transrec.core.errors import InvalidInput
from transrec.core.ids import Id
from transrec.serving.requests import (
    AssortmentRequest,
    ListOptions,
    Page,
    RecommendationRequest,
    SimilarOptions,
    Subject,
)

router = Router(Role.API, tags=["Lists"])

_list_options, _similar_options = query_reader(ListOptions), query_reader(SimilarOptions)


class ListQuery(ListOptions):
    context: list[str] = CONTEXT_PAIRS  # type: ignore[assignment]


class SimilarQuery(SimilarOptions):
    context: list[str] = CONTEXT_PAIRS  # type: ignore[assignment]


def _for_user(user_id: Id, options: Annotated[ListQuery, Query()]) -> None: ...
def _for_item(item_id: Id, options: Annotated[SimilarQuery, Query()]) -> None: ...
def _for_session(body: RecommendationRequest, options: Annotated[ListQuery, Query()]) -> None: ...
def _for_assortment(body: AssortmentRequest, options: Annotated[ListQuery, Query()]) -> None: ...


@router.bare("GET", "/users/{user_id}/recommendations", takes=_for_user, response_model=Page)
async def recommend_for_user(request: Request) -> Response:
    """The user's best unseen items, as of their last event. An unknown user gets popular items."""
    return await _answer(request, Subject(users=(path_id(request, "user_id"),)), _list_options(request))


@router.bare("POST", "/recommendations", takes=_for_session, response_model=Page)
async def recommend(request: Request) -> Response:
    """A list for a session, a user's cart or a group, or given candidates in order. Stores nothing."""
    return await _answer_body(request, RecommendationRequest)


@router.bare("GET", "/items/{item_id}/similar", takes=_for_item, response_model=Page)
async def find_similar(request: Request) -> Response:
    """Alternatives to the item, or what goes with it."""
    options = _similar_options(request)
    return await _answer(request, options.subject(path_id(request, "item_id")), options)


@router.bare("POST", "/assortments", takes=_for_assortment, response_model=Page)
async def choose_assortment(request: Request) -> Response:
    """A set chosen as a whole: something for each member of a group, or one that completes given items."""
    return await _answer_body(request, AssortmentRequest)


async def _answer_body(request: Request, kind: type[RecommendationRequest | AssortmentRequest]) -> Response:
    asked, query = kind.model_validate_json(await request.body()), _list_options(request)
    if given := query.model_fields_set:
        if twice := given & asked.model_fields_set:
            raise InvalidInput(f"{min(twice)}: given in both the query and the body. Give it once.")
        asked = asked.model_copy(update={name: getattr(query, name) for name in given})
    return await _answer(request, asked.subject, asked)


async def _answer(request: Request, subject: Subject, options: ListOptions) -> Response:
    return json_response(await request.app.state.recommender.recommend(subject, options))
