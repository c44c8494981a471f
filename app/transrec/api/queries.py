"""Reading a query string into a model, and writing an answer, for routes that are too busy for FastAPI's own way."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, get_origin
from urllib.parse import parse_qsl

import orjson
from fastapi import Request, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from transrec.core.errors import InvalidInput
from transrec.core.ids import Id

Query = TypeVar("Query", bound=BaseModel)

CONTEXT_PAIRS: list[str] = Field([], description="The circumstances, as sent with events, each as `device:phone`.")
"""How a query's context is documented."""

_LONGEST_REMEMBERED = 300
_check_id = TypeAdapter(Id).validator.validate_python


def query_reader(model: type[Query]) -> Callable[[Request], Query]:
    """The model must be frozen, as requests with the same query share one."""
    repeatable = {name for name, field in model.model_fields.items() if get_origin(field.annotation) in (list, dict)}

    def parse(query: bytes) -> Query:
        fields: dict = {}
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise InvalidInput("query: not percent-encoded UTF-8.") from None
        for name, value in pairs:
            if name in repeatable:
                fields.setdefault(name, []).append(value)
            else:
                fields[name] = value
        return model.model_validate(fields)

    remembered = lru_cache(256)(parse)

    def read(request: Request) -> Query:
        query = request.scope["query_string"]
        return (parse if len(query) > _LONGEST_REMEMBERED else remembered)(query)

    return read


def path_id(request: Request, name: str) -> str:
    try:
        return _check_id(request.scope["path_params"][name])
    except ValidationError as error:
        raise InvalidInput(f"{name}: {error.errors()[0]['msg']}.") from None


def json_response(answer: object) -> Response:
    return Response(orjson.dumps(answer), media_type="application/json")
