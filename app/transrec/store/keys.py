"""The two keys. They are generated once and kept in the database, so that every replica has the same."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Column, Table, Text, insert, select
from sqlalchemy.exc import IntegrityError

from transrec.core.logs import keep_secret
from transrec.core.settings import Settings
from transrec.store.database import Database, metadata

keys = Table("keys", metadata, Column("role", Text, primary_key=True), Column("secret", Text, nullable=False))


@dataclass(frozen=True)
class KeyPair:
    api: str = field(repr=False)
    admin: str = field(repr=False)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def pair(self, settings: Settings) -> KeyPair:
        """The keys in force. One that is set takes the place of the generated one, and is never stored."""
        stored = self._stored() or self._generate()
        pair = KeyPair(
            settings.api_key.get_secret_value() if settings.api_key else stored["api"],
            settings.admin_key.get_secret_value() if settings.admin_key else stored["admin"],
        )
        keep_secret(pair.api, pair.admin)
        return pair

    def _stored(self) -> dict[str, str]:
        with self._database.snapshot() as connection:
            return {row.role: row.secret for row in connection.execute(select(keys))}

    def _generate(self) -> dict[str, str]:
        rows = [{"role": role, "secret": f"{role}_{secrets.token_hex(24)}"} for role in ("admin", "api")]
        with suppress(IntegrityError), self._database.transaction() as connection:  # another replica was first
            connection.execute(insert(keys), rows)
        return self._stored()
