"""Settings, read from TRANSREC_* environment variables."""

from pathlib import Path

from pydantic import PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from transrec.core.interest import DEFAULT_EVENT_TYPES, Interest


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRANSREC_", env_ignore_empty=True, frozen=True)

    home: Path = Path(".transrec")
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    models_url: str | None = None
    api_key: SecretStr | None = None
    admin_key: SecretStr | None = None
    algorithm: str = "hybrid"
    event_types: dict[str, Interest] = DEFAULT_EVENT_TYPES
    filter: str | None = None
    retention_days: PositiveInt | None = None
