import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.servers import environment, free_port
from transrec.cli.main import app
from transrec.core.errors import InvalidInput
from transrec.serving.model_files import ModelFiles
from transrec.synthetic import generate_shop


@pytest.fixture
def run(settings):
    def invoke(line):
        return CliRunner().invoke(app, line.split(), env=environment(settings), catch_exceptions=False).stdout

    return invoke


def test_train_list_promote_and_roll_back(store, shop, run):
    store.events.add(shop.events)
    assert "no models yet" in run("models")
    assert "Model 1 (rp3beta) is live" in run("train --algorithm rp3beta --set beta=0.25")
    assert store.models.live().recipe.settings == {"beta": 0.25}
    assert "`transrec models promote 2`" in run("train --algorithm popular")
    assert "Clearly worse" in run("models show 2")
    assert "Model 2 (popular) is live" in run("models promote 2")
    assert "Model 1 (rp3beta) is live" in run("models rollback")
    assert [line.split()[:2] for line in run("models").splitlines()[1:]] == [["2", "rolled_back"], ["1", "live"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--algorithm slimm", "there is no 'slimm'"),
        ("--algorithm popular --set seed", "not KEY=VALUE"),
        ("--algorithm popular --set seed=x", "seed: Input should be a valid integer"),
        ("--algorithm popular --device gpu", "Choose auto, cpu"),
        ("--algorithm popular --device cuda:99", "no cuda:99"),
        ("--algorithm popular --force --standby", "Choose one"),
    ],
)
def test_a_bad_option_is_named_and_starts_no_job(store, run, options, message):
    with pytest.raises(InvalidInput, match=message):
        run(f"train {options}")
    assert store.jobs.recent() == []


def under_torchrun(settings):
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free_port()}"
    command = [sys.executable, *torchrun.split(), "-m", "transrec", "train", "--set", "epochs=2"]
    return subprocess.run(command, env=environment(settings), capture_output=True, text=True)


def test_under_torchrun_a_refused_log_is_the_only_cause_named(settings, store):
    done = under_torchrun(settings)
    assert done.returncode and "too small" in done.stderr
    assert "RuntimeError" not in done.stderr


def test_under_torchrun_one_rank_publishes_a_model_with_an_index(settings, store):
    store.events.add(generate_shop(items=600, events=4000).events.drop_columns("rating"))
    done = under_torchrun(settings)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("is live") == len(store.jobs.recent()) == 1
    assert ModelFiles(settings).load(store.models.live().folder).index is not None
    assert store.models.analysis(1).slots


def test_a_rejection_is_told_and_is_no_failure(settings, store, shop, run):
    store.events.add(shop.events)
    run("train --algorithm rp3beta --set beta=0.25")
    done = CliRunner().invoke(app, ["train", "--algorithm", "popular"], env=environment(settings))
    assert done.exit_code == 0 and "Model 2 is not live (rejected)" in done.stdout
    assert "status is then still 0" in " ".join(run("train --help").split())
