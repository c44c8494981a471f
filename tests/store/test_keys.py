from concurrent.futures import ThreadPoolExecutor

from pydantic import SecretStr


def test_replicas_that_start_together_agree_on_the_generated_keys(any_settings, open_store):
    settings = any_settings.model_copy(update={"admin_key": None})
    stores = [open_store(settings) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        (pair,) = set(pool.map(lambda store: store.keys.pair(settings), stores))
    assert pair.api != pair.admin
    assert min(len(pair.api), len(pair.admin)) > 40
    assert pair.admin not in repr(pair)


def test_a_set_key_replaces_the_generated_one_and_is_not_stored(store, settings):
    assert store.keys.pair(settings.model_copy(update={"api_key": SecretStr("chosen-key")})).api == "chosen-key"
    assert store.keys.pair(settings).api != "chosen-key"
