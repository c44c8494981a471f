"""The few SQL expressions that PostgreSQL and SQLite spell differently."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import orjson
from sqlalchemy import BigInteger, Boolean, ColumnElement, LargeBinary, TableValuedAlias, Text, bindparam, cast, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

from transrec.core.arrays import Rows


def _function(result: TypeEngine[Any], **spellings: str) -> Callable[..., FunctionElement[Any]]:
    class Function(FunctionElement[Any]):
        name = "function"
        type = result
        inherit_cache = True

    @compiles(Function)
    def spell(element: Function, compiler: SQLCompiler, **options: Any) -> str:
        arguments = (compiler.process(argument, **options) for argument in element.clauses)
        return spellings[compiler.dialect.name].format(*arguments)

    return Function


_elements = _function(Text(), sqlite="json_each({})", postgresql="json_array_elements_text(CAST({} AS json))")

# As a join, PostgreSQL would expect a hundred values and read a small table whole.
_is_in = _function(Boolean(), sqlite="{} IN {}", postgresql="{} = ANY(ARRAY{})")

integer_at = _function(
    BigInteger(), sqlite="json_extract({}, '$[{}]')", postgresql="CAST(CAST({} AS json) ->> {} AS bigint)"
)
"""One element of a JSON array of integers."""

joined_bytes = _function(
    LargeBinary(), sqlite="CAST(group_concat({}, '') AS BLOB)", postgresql="string_agg({}, CAST('' AS bytea))"
)
"""An aggregate: the rows' bytes, end to end."""

joined_integers = _function(Text(), sqlite="json_group_array({})", postgresql="CAST(array_agg({}) AS text)")
"""An aggregate, which `integers` reads."""

no_bytes = _function(LargeBinary(), sqlite="x''", postgresql="''")


def as_json(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def integers(joined: str | None) -> Rows:
    """Far faster than a row for each."""
    return np.fromstring((joined or "")[1:-1], np.int64, sep=",")


def sorted_json(mapping: Mapping[str, object]) -> str:
    """Equal mappings give equal text."""
    return orjson.dumps(mapping, option=orjson.OPT_SORT_KEYS).decode()


def elements(parameter: str) -> TableValuedAlias:
    """A JSON array, bound to that name, as rows with one column, `value`."""
    return _elements(bindparam(parameter, type_=Text())).table_valued("value")


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[bool]:
    """`column IN` a JSON array. Unlike a list of parameters, it is one statement for any number of values."""
    values = select(cast(elements(parameter).c.value, Text if column.type.python_type is str else BigInteger))
    return _is_in(column, values.scalar_subquery()).as_comparison(1, 2)
