"""What to train. It may come over HTTP, so nothing in it can name code or a path."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StringConstraints

AlgorithmName = Literal[
    "hybrid", "transrec", "transrec-paper", "cml", "bpr", "gmf", "mlp", "neumf", "fism",
    "biased-mf", "itemknn", "slim", "sslim", "hoslim", "glslim", "ease", "rp3beta", "popular",
]  # fmt: skip

SettingName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
WholeNumber = Annotated[int, Field(strict=True, ge=-(2**53), le=2**53)]
NumberOrWord = Annotated[str, StringConstraints(max_length=40, pattern=r"^([-+]?[0-9.]+([eE][-+]?[0-9]+)?|[\w-]+)$")]


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    algorithm: AlgorithmName | None = None
    """By default, the trainer's TRANSREC_ALGORITHM."""
    settings: dict[SettingName, StrictBool | WholeNumber | StrictFloat | NumberOrWord | None] = Field(
        {}, max_length=50, examples=[{}]
    )
    """Numbers, booleans or single words. The trainer checks them, and fails the job at once if one is wrong."""
