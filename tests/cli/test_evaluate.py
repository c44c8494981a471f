"""`evaluate`, `tune` and `analyse` on the synthetic shop."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from transrec.cli.main import app
from transrec.core.errors import InvalidInput, NotFound, TrainingFailed
from transrec.store.files.importer import import_files


@pytest.fixture
def run(shop, store, settings, tmp_path):
    import_files(store, **shop.write(tmp_path / "shop"))
    runner = CliRunner(env={"TRANSREC_HOME": str(settings.home)})
    return lambda command, check=True: runner.invoke(app, shlex.split(command), catch_exceptions=not check)


def test_evaluate_compares_in_json_and_publishes_nothing(run, store):
    printed = run("evaluate --algorithm bpr popular --algorithm biased-mf --set seed=2 --set bpr.epochs=3 --json")
    comparison = json.loads(printed.stdout)
    results = {result["algorithm"]: result for result in comparison["results"]}
    assert (comparison["protocol"], comparison["k"]) == ("time", 10)
    assert {name: result["settings"]["seed"] for name, result in results.items()} == dict.fromkeys(results, 2)
    assert results["bpr"]["settings"]["epochs"] == 3
    assert 0 < results["popular"]["ndcg"] < results["popular"]["hr"] < results["popular"]["intervals"]["hr"]["high"]
    assert results["biased-mf"]["rmse"] > results["biased-mf"]["mae"] > 0
    assert results["popular"]["rmse"] is None
    assert store.models.all() == []


def test_evaluate_prints_a_table_with_the_best_first(run):
    lines = run("evaluate --algorithm popular rp3beta --protocol leave-one-out").stdout.splitlines()
    assert "leave-one-out" in lines[0]
    assert "Tail HR" in lines[2] and "RMSE" not in lines[2]
    assert [line.split()[0] for line in lines[3:5]] == ["rp3beta", "popular"]


def test_one_failure_fails_the_command_but_not_the_table(run, monkeypatch):
    def refuse(*_):
        raise TrainingFailed("too large")

    monkeypatch.setattr("transrec_trainer.linear.ease.EASE.fit", refuse)
    done = run("evaluate --algorithm ease popular", check=False)
    assert str(done.exception) == "ease: too large"
    assert "popular" in done.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--algorithm slm", "no 'slm'"),
        ("--algorithm bpr popular --set epoch=3", "Try epochs"),
        ("--algorithm popular --set bpr.epochs=3", "not among the algorithms"),
        ("--algorithm popular --protocol random", "leave-one-out"),
    ],
)
def test_evaluate_names_what_is_wrong(run, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        run(f"evaluate {options}")


def test_tune_prints_a_command_that_trains(run, store):
    command = run("tune --algorithm rp3beta --trials 3 --set seed=1").stdout.splitlines()[-1]
    run(command.removeprefix("transrec "))
    assert (store.models.live().algorithm, store.models.live().settings["seed"]) == ("rp3beta", 1)


def test_a_run_stores_its_analyses_for_the_routes_and_the_pictures(run, client, tmp_path):
    with pytest.raises(NotFound, match="No model is live"):
        run("analyse")
    run("train --algorithm popular")
    run("train --algorithm transrec-paper --set epochs=2 --set slots=4 --force")

    by_time = client.get("/models/2/attention", params={"by": "time"}).json()
    assert [sum(group["attention"]) for group in by_time["groups"]] == pytest.approx([1] * 10)
    assert client.get("/models/2/attention").json()["by"] == "rating"
    assert "category" in {match["item_attribute"] for match in client.get("/models/2/relations").json()["matches"]}
    assert len(client.get("/models/2/slots").json()) == 4
    assert client.get("/models/2/attention", params={"by": "colour"}).status_code == 422
    for model, cause in ((1, "no attention"), (3, "no model")):
        reply = client.get(f"/models/{model}/relations")
        assert reply.status_code == 404 and cause in reply.json()["detail"]

    run(f"analyse --out {tmp_path / 'drawn'}")
    assert len(list((tmp_path / "drawn").glob("*.png"))) == 3
    assert json.loads((tmp_path / "drawn/analysis.json").read_text())["by_time"] == by_time
