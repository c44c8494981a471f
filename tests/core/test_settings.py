import pytest

from transrec.core.errors import InvalidInput
from transrec.core.interest import DEFAULT_EVENT_TYPES, Interest
from transrec.core.settings import Settings


def test_event_types_add_to_the_default_table(monkeypatch):
    monkeypatch.setenv("TRANSREC_EVENT_TYPES", "add to wishlist = Medium, view=none,")
    expected = DEFAULT_EVENT_TYPES | {"add to wishlist": Interest.MEDIUM, "view": Interest.NONE}
    assert Settings().event_types == expected


def test_an_empty_variable_is_unset(monkeypatch):
    monkeypatch.setenv("TRANSREC_API_KEY", "")
    assert Settings().api_key is None


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("EVENT_TYPES", "view=lots", "'view=lots' is not TYPE=LEVEL"),
        ("EVENT_TYPES", '{"view": 1}', "wishlist=medium"),
        ("RETENTION_DAYS", "0", "greater than 0"),
        ("RETENTION_DAYS", "a year", "integer"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/shop", "postgresql://"),
        ("REDIS_URL", "hunter2", "redis://"),
        ("ADMIN_KEY", "hunter2 é", "ASCII"),
        ("LOG_LEVEL", "loud", "'debug'"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"TRANSREC_{name}", value)
    with pytest.raises(InvalidInput, match=f"^TRANSREC_{name}: ") as refusal:
        Settings()
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_the_api_key_cannot_double_as_the_admin_key():
    with pytest.raises(InvalidInput, match="are the same"):
        Settings(api_key="one", admin_key="one")
