"""The GPU here is a stand-in, which torch finds and cannot use."""

import pytest
import torch

from transrec.core.errors import InvalidInput
from transrec_trainer import device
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
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(InvalidInput, match="its own GPU"):
        choose_device("cuda:0")


def test_a_rank_may_ask_again_for_the_card_that_it_was_given(monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(device, "_try_out", lambda *_, **__: None)
    assert choose_device(choose_device("auto")) == "cuda:0"
