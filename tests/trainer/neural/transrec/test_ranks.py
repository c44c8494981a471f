"""Two processes under torchrun against one."""

import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
from torch import distributed

from tests.trainer.logs import chains
from transrec_trainer import ranks
from transrec_trainer.algorithm import Training
from transrec_trainer.neural.transrec.algorithm import TransRec


def fit():
    log = replace(chains(), item_attributes=[{"shelf": f"s{item % 7}"} for item in range(120)])
    return TransRec(width=16, hidden=16, negatives=32, dropout=0, rows=4, epochs=4).fit(log, Training())


def test_two_ranks_train_the_model_that_one_does(tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node=2", "-m", __name__, tmp_path], check=True, capture_output=True)
    first, second = (np.load(tmp_path / f"{is_first}.npy") for is_first in (True, False))
    assert np.array_equal(first, second)
    alone = fit().items
    assert np.linalg.norm(first - alone) < 0.01 * np.linalg.norm(alone)


if __name__ == "__main__":
    with ranks.together():
        group = weakref.ref(distributed.group.WORLD)
        np.save(f"{sys.argv[1]}/{ranks.is_first()}.npy", fit().items)
    assert group() is None, "its threads could abort the exit"
