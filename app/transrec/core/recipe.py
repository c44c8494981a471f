"""What to train. It may come over HTTP, so nothing in it can name code or a path."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StringConstraints

AlgorithmName = Literal[
    "hybrid", "transrec", "transrec-paper", "cml", "bpr", "gmf", "mlp", "neumf", "fism",
    "biased-mf", "itemknn", "slim", "sslim", "hoslim", "glslim", "ease", "rp3beta", "popular",
]  # fmt: skip

_NUMBER_OR_WORD = re.compile(r"[-+]?[0-9]*\.[0-9]{1,20}([eE][-+]?[0-9]+)?|[A-Za-z0-9_-]+")


def _plain(value: Any) -> Any:
    match value:
        case None:
            return value
        case int() | float() if abs(value) <= 2**63:  # NaN fails this too
            return value
        case str() if len(value) <= 40 and _NUMBER_OR_WORD.fullmatch(value):
            return value
    raise ValueError("give a number, true, false or one word")


SettingName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
SettingValue = Annotated[Any, PlainValidator(_plain, json_schema_input_type=bool | float | str | None)]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    algorithm: AlgorithmName | None = None
    """By default, the trainer's TRANSREC_ALGORITHM."""
    settings: dict[SettingName, SettingValue] = Field({}, max_length=50, examples=[{}])
    """Numbers, booleans or single words. The trainer checks them, and fails the job at once if one is wrong."""
