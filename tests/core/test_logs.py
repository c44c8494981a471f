import pytest

from transrec.core.logs import keep_secret, redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://me:hunter2@db/shop is down", "postgresql://me:***@db/shop is down"),
        ("redis://:hun@ter/2@cache:6379", "redis://:***@cache:6379"),
        ("postgres://db/shop?password=hunter2&sslmode=require", "postgres://db/shop?password=***&sslmode=require"),
        ("http://127.0.0.1:8000/docs, or write to me@example.org", None),
    ],
)
def test_passwords_in_urls_are_struck_out(text, expected):
    assert redact(text) == (expected or text)


def test_a_kept_secret_is_struck_out():
    keep_secret("s3cr3t.key")
    assert redact("Bearer s3cr3t.key, s3cr3t-key") == "Bearer ***, s3cr3t-key"
