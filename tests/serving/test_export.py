import json

import pyarrow.parquet as pq
import pytest

from tests.sites import AT, catalogue
from transrec.core.errors import InvalidInput
from transrec.serving import export
from transrec.serving.export import export_lists
from transrec.serving.prefilter import Prefilter
from transrec.serving.requests import ListOptions


def test_the_command_writes_the_lists_that_the_api_gives(site, transrec, tmp_path):
    site.send("crawler", *catalogue())
    (tmp_path / "users.csv").write_text("user_id\nu1\ncrawler\nnobody\nu1\n")
    options = ["--n", 3, "--filter", "price < 40", "--boost", "2:on_sale", "--at", AT, "--include-attributes"]
    done = transrec("export", "recommendations", tmp_path / "lists.jsonl", "--users", tmp_path / "users.csv", *options)
    assert "6 recommendations for 3 users" in done.stdout
    expected = []
    for user in ("u1", "nobody"):
        page = site.page(user, n=3, filter="price < 40", boost="2:on_sale", include_attributes=True)
        expected += [
            {"user_id": user, "rank": rank, "source": page["source"]} | item | {"score": pytest.approx(item["score"])}
            for rank, item in enumerate(page["items"], 1)
        ]
    assert list(map(json.loads, (tmp_path / "lists.jsonl").read_text().splitlines())) == expected


def test_every_user_gets_n_rows_and_a_bad_filter_writes_nothing(home, store, tmp_path):
    users = store.users.ids()
    assert export_lists(store, users, ListOptions(n=100), tmp_path / "lists.parquet") == 100 * len(users)
    assert pq.read_table(tmp_path / "lists.parquet")["rank"].to_pylist() == list(range(1, 101)) * len(users)
    with pytest.raises(InvalidInput, match="'price'"):
        export_lists(store, users, ListOptions(filter="prise < 3"), tmp_path / "bad.csv")
    assert not (tmp_path / "bad.csv").exists()


@pytest.mark.parametrize("options", [ListOptions(), ListOptions(n=3, filter="price > 15", boost="2:on_sale")])
def test_the_search_that_a_gpu_makes_gives_the_exact_lists(options, home, store, tmp_path, monkeypatch):
    def exported(name):
        export_lists(store, [*store.users.ids(), "nobody"], options, tmp_path / name)
        return pq.read_table(tmp_path / name)["item_id"].to_numpy()

    monkeypatch.setattr(Prefilter, "pays", lambda *_: False)
    exact = exported("exact.parquet")
    searches, nearest = [], Prefilter.nearest
    monkeypatch.setattr(export, "has_gpu", lambda: True)  # the same code then searches on the CPU
    monkeypatch.setattr(Prefilter, "pays", lambda _, scope, depth: scope.count > 500)
    monkeypatch.setattr(Prefilter, "nearest", lambda *arguments: searches.append(1) or nearest(*arguments))
    assert (exported("bulk.parquet") == exact).mean() > 0.97
    assert len(searches) < 10
