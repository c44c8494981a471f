"""Who may call what: the API key, the admin key, and the keyless use of loopback."""

import re
from enum import Enum
from hmac import compare_digest

from starlette.exceptions import HTTPException
from starlette.types import Scope

from transrec.core.settings import Settings
from transrec.store.keys import KeyPair

_LOOPBACK = r"(localhost|127(\.\d{1,3}){3}|\[?::1\]?)"
_LOOPBACK_HOST_HEADER = re.compile(rf"{_LOOPBACK}(:\d+)?".encode(), re.IGNORECASE)
_PROXY_HEADERS = frozenset({b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-real-ip", b"via"})


class Role(Enum):
    ANYONE = "anyone"
    API = "API key"
    ADMIN = "admin key"


def asks_for_api_key(settings: Settings) -> bool:
    return settings.api_key is not None or not re.fullmatch(_LOOPBACK, settings.host, re.IGNORECASE)


class Access:
    def __init__(self, settings: Settings, keys: KeyPair) -> None:
        self._api_key = keys.api.encode()
        self._admin_key = keys.admin.encode()
        self._keyless = not asks_for_api_key(settings)

    def require(self, role: Role, scope: Scope) -> None:
        """Raise a 401 or a 403 unless the request may act in that role."""
        if role is Role.ANYONE:
            return
        headers = dict(scope["headers"])
        if b"authorization" in headers:
            self._check_key(role, headers[b"authorization"])
        elif role is Role.ADMIN or not self._keyless:
            raise _unauthorised(f"this route needs the {role.value}")
        elif not _is_local(headers):
            raise _unauthorised("a request from another origin, host name or proxy needs the API key")

    def _check_key(self, role: Role, header: bytes) -> None:
        scheme, _, key = header.partition(b" ")
        if scheme.lower() != b"bearer":
            raise _unauthorised("the scheme is not Bearer")
        if compare_digest(key.strip(), self._admin_key):
            return
        if not compare_digest(key.strip(), self._api_key):
            raise _unauthorised("the key is wrong")
        if role is Role.ADMIN:
            raise HTTPException(403, "Authorization: this route needs the admin key, not the API key.")


def _is_local(headers: dict[bytes, bytes]) -> bool:
    """Whether a program on this machine made the request: not a foreign web page, a rebound name or a proxy."""
    host = headers.get(b"host", b"localhost")
    return (
        _LOOPBACK_HOST_HEADER.fullmatch(host) is not None
        and headers.get(b"origin") in (None, b"http://" + host)
        and headers.get(b"sec-fetch-site") in (None, b"same-origin", b"none")
        and _PROXY_HEADERS.isdisjoint(headers)
    )


def _unauthorised(cause: str) -> HTTPException:
    remedy = "Send `Authorization: Bearer KEY`; `transrec keys` prints the keys."
    return HTTPException(401, f"Authorization: {cause}. {remedy}", {"WWW-Authenticate": "Bearer"})
