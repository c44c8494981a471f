"""The GPU here is a stand-in, which torch finds and cannot use."""

import pytest
import torch

from transrec.core.errors import InvalidInput
from transrec_trainer.device import choose_device


@pytest.fixture(autouse=True)
def old_card(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nSearch for it")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch, "ones", refuse)


def test_auto_leaves_a_card_that_cannot_run_for_the_cpu():
    assert choose_device("auto") == "cpu"


def test_asking_for_that_card_names_the_cause():
    with pytest.raises(InvalidInput, match=r"cuda:0 \(CUDA error: no kernel image is available\)\. Use cpu"):
        choose_device("cuda")


def test_the_ranks_of_torchrun_cannot_share_a_card(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(InvalidInput, match="its own GPU"):
        choose_device("cuda:0")
