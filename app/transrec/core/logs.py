"""Structured logs on standard error, with secrets struck out. Modules log through `structlog.get_logger()`."""

import logging
import re
import sys
from contextvars import ContextVar

import structlog
from structlog.typing import EventDict, Processor

REQUEST_ID: ContextVar[str | None] = ContextVar("request_id", default=None)

_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S+(?=@)|(password=)[^\s&]+")
_secrets: set[str] = set()


def keep_secret(*values: str) -> None:
    """From now on, `redact` strikes these out."""
    _secrets.update(values)


def redact(text: str) -> str:
    """The text without keys, and without the passwords of any URLs in it."""
    for secret in _secrets:
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return _PASSWORD.sub(r"\1\2***", text)


def _add_request_id(logger: object, method: str, entry: EventDict) -> EventDict:
    if request_id := REQUEST_ID.get():
        entry["request_id"] = request_id
    return entry


def _redact_entry(logger: object, method: str, entry: EventDict) -> EventDict:
    return {
        name: value if isinstance(value, int | float | None) else redact(str(value)) for name, value in entry.items()
    }


def configure_logs(level: str) -> None:
    """Send our logs and the libraries' to standard error: JSON lines, or plain ones on a terminal."""
    renderer: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.TimeStamper("iso"),
                structlog.processors.format_exc_info,
                _add_request_id,
                _redact_entry,
                renderer,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("transrec", "transrec_trainer"):
        logging.getLogger(package).setLevel(level.upper())
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
