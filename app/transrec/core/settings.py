"""Settings, read from TRANSREC_* environment variables."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from transrec.core.errors import InvalidInput
from transrec.core.interest import DEFAULT_EVENT_TYPES, Interest

_LEVELS = {level.name.lower(): level for level in Interest}


def _parse_event_types(value: object) -> object:
    """`wishlist=medium,view=none` adds to the default table, or changes it."""
    if not isinstance(value, str):
        return value
    types = dict(DEFAULT_EVENT_TYPES)
    for entry in filter(str.strip, value.split(",")):
        name, _, level = map(str.strip, entry.rpartition("="))
        if not name or level.lower() not in _LEVELS:
            raise ValueError(
                f"{entry.strip()!r} is not TYPE=LEVEL with a level of {', '.join(_LEVELS)}. "
                "Write it like wishlist=medium,skip=none"
            )
        types[name] = _LEVELS[level.lower()]
    return types


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not all("!" <= character <= "~" for character in key.get_secret_value()):
        raise ValueError("a key is sent in a header, so use ASCII letters, digits and punctuation, with no spaces")
    return key


def _url_of(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        scheme, separator, _ = url.get_secret_value().partition("://")
        if not separator or scheme.partition("+")[0] not in schemes:
            raise ValueError(f"it must start with {' or '.join(f'{name}://' for name in schemes)}")
        return url

    return AfterValidator(check)


Key = Annotated[SecretStr, AfterValidator(_fits_a_header)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRANSREC_", env_ignore_empty=True, frozen=True)

    home: Path = Path(".transrec")
    database_url: Annotated[SecretStr, _url_of("postgresql", "postgres", "sqlite")] | None = None
    redis_url: Annotated[SecretStr, _url_of("redis", "rediss", "unix")] | None = None
    models_url: str | None = None
    api_key: Key | None = None
    admin_key: Key | None = None
    host: str = "127.0.0.1"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    algorithm: str = "hybrid"
    event_types: Annotated[dict[str, Interest], NoDecode, BeforeValidator(_parse_event_types)] = Field(
        default_factory=DEFAULT_EVENT_TYPES.copy
    )
    filter: str | None = None
    retention_days: PositiveInt | None = None
    auto_train: bool = True
    retrain_hours: float = Field(24, gt=0)
    retrain_events: PositiveInt | None = None
    keep_models: PositiveInt = 10
    job_lease_seconds: float = Field(30, gt=0)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            # Pydantic's own text quotes the value, which may be a password.
            problem = error.errors()[0]
            variable = f"TRANSREC_{str(problem['loc'][0]).upper()}"
            raise InvalidInput(f"{variable}: {problem['msg'].removeprefix('Value error, ')}.") from None

    @property
    def synthetic_mark(self) -> Path:
        """A file whose presence says that the home's data is made up."""
        return self.home / "synthetic"

    @model_validator(mode="after")
    def _keys_differ(self) -> Self:
        if self.api_key and self.api_key == self.admin_key:
            raise InvalidInput("TRANSREC_API_KEY and TRANSREC_ADMIN_KEY are the same. Give each its own value.")
        return self
