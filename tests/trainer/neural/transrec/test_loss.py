"""The fused losses against the plain one, and the plain one against the paper's formula."""

import os
import subprocess
import sys
from unittest.mock import Mock

import pytest
import torch
from torch.utils._pytree import tree_map_only

from transrec.synthetic import generate_shop
from transrec_trainer.neural.transrec.candidates import NEVER, Sampler
from transrec_trainer.neural.transrec.cpu_loss import cpu_loss
from transrec_trainer.neural.transrec.examples import ROW_LENGTH, Examples
from transrec_trainer.neural.transrec.loss import REPEAT_WEIGHT, plain_loss, plain_relations, products
from transrec_trainer.neural.transrec.scan import scan
from transrec_trainer.neural.transrec.vocabulary import Vocabulary

CPU = torch.device("cpu")


def problem(rows=2, slots=8, negatives=20):
    torch.manual_seed(0)
    log = generate_shop(users=20, items=90, events=400).interactions()
    examples, sampler = Examples(log, Vocabulary.of(log), CPU), Sampler(log.matrix.sum(axis=0), negatives, True, CPU)
    examples.shuffle()
    batch = examples.batch(torch.arange(rows))
    candidates = sampler.candidates(batch)
    shapes = (rows, ROW_LENGTH, 16), (*candidates.items.shape, 16), (slots, 16), (slots, 16)
    return batch, candidates, [0.5 * torch.randn(shape) for shape in shapes]


def loss_and_gradients(loss, batch, candidates, tensors, with_memory):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors[: 4 if with_memory else 2]]
    parts = products(*leaves[:2], candidates.corrections, leaves[2:] or None)
    value = loss(parts, candidates, batch.weights)
    value.backward()
    return [value.detach().float(), *(leaf.grad for leaf in leaves)]


def assert_same(first, second):
    for ours, theirs in zip(first, second, strict=True):
        assert (ours - theirs).norm() < 2e-3 * theirs.norm()


def test_the_plain_loss_is_a_softmax_over_translation_distances():
    batch, candidates, (p, q, keys, memory) = problem()
    expected = 0
    for row, t in batch.weights.nonzero().tolist():
        r = ((p[row, t] * q[row]) @ keys.T).softmax(-1) @ memory
        scores = -0.5 * (p[row, t] + r - q[row]).square().sum(-1) + candidates.corrections[row]
        label = candidates.labels[row, t]
        assert candidates.items[row, label] == batch.targets[row, t]
        seen = torch.isin(candidates.items[row], batch.items[row, batch.begins[row, t] : t + 1])
        weight = batch.weights[row, t] * (REPEAT_WEIGHT if seen[label] else 1)
        seen[label] = False
        expected -= weight * scores.masked_fill(seen, NEVER).log_softmax(0)[label]
    loss = plain_loss(products(p, q, candidates.corrections, (keys, memory)), candidates, batch.weights)
    assert float(loss) == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.parametrize("with_memory", [False, True])
def test_the_cpu_loss_and_its_gradients_equal_the_plain_ones(with_memory):
    case = (*problem(), with_memory)
    assert_same(loss_and_gradients(cpu_loss, *case), loss_and_gradients(plain_loss, *case))


def plain_scan(a, b):
    sums = [b[:, 0]]
    for t in range(1, b.shape[1]):
        sums.append(a[:, t] * sums[-1] + b[:, t])
    return torch.stack(sums, dim=1)


def test_the_scan_and_its_gradients_equal_a_loop():
    torch.manual_seed(0)
    a, b, weights = torch.rand(3, 2, 16, 5).unbind()
    inputs = a.requires_grad_(), b.requires_grad_()
    results = [(h := sums(a, b), *torch.autograd.grad((weights * h).sum(), inputs)) for sums in (scan, plain_scan)]
    assert_same(*results)


def check_triton_kernels(device):
    from transrec_trainer.neural.transrec.gpu_loss import gpu_loss
    from transrec_trainer.neural.transrec.relations_triton import PLACES, fused_relations
    from transrec_trainer.neural.transrec.scan_triton import scan_rows

    rows, places, slots, columns = (1, PLACES, 3, 70) if device == "cpu" else (3, ROW_LENGTH, 8, 700)
    shapes = (rows, places, slots, columns), (rows, slots, columns), (rows, places, slots), (slots, slots)
    *inputs, root = (torch.randn(shape, device=device, requires_grad=True) for shape in shapes)
    inputs.append(root @ root.T)
    weights = torch.randn(rows, places, columns, device=device)
    results = [
        (terms := relations(*inputs), *torch.autograd.grad((weights * terms).sum(), inputs))
        for relations in (fused_relations, plain_relations)
    ]
    assert_same(*results)
    # The interpreter would take minutes over the memory's kernel at this size, and 20 slots go past it.
    for slots in (0, 20) if device == "cpu" else (0, 2, 8, 20):
        case = (*tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), problem(slots=slots)), slots > 0)
        assert_same(loss_and_gradients(gpu_loss, *case), loss_and_gradients(plain_loss, *case))
    a, b = torch.rand(2, 2, 8, 20).unbind()
    for reverse in (False, True):
        assert_same([scan_rows(a.to(device), b.to(device), reverse).cpu()], [scan(a, b, reverse)])


def test_the_triton_kernels_equal_the_plain_code():
    """Without a GPU they run in Triton's interpreter, which must be chosen before Triton is imported."""
    pytest.importorskip("triton", reason="Triton is built for Linux only")
    on_gpu = torch.cuda.is_available()
    command = [sys.executable, __file__, "cuda" if on_gpu else "cpu"]
    result = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": str(int(not on_gpu))}, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def compile_triton_kernels(capability):
    """Through their own launchers, at the sizes of a default run, for a card that need not be here."""
    from triton.backends.compiler import GPUTarget
    from triton.runtime import JITFunction, driver

    from transrec_trainer.neural.transrec.gpu_loss import gpu_loss
    from transrec_trainer.neural.transrec.scan_triton import scan_rows

    target, run, kernels = GPUTarget("cuda", capability, 32), JITFunction.run, []
    driver.set_active(Mock(get_current_target=lambda: target))
    JITFunction.run = lambda *given, **named: kernels.append(run(*given, **named | {"warmup": True}))
    with torch.autocast("cpu", torch.bfloat16):
        loss_and_gradients(gpu_loss, *problem(negatives=512), with_memory=True)
    for reverse in (False, True):
        scan_rows(*torch.empty(2, 1, ROW_LENGTH, 384), reverse)
    assert len(kernels) == 6
    assert all(kernel.asm["cubin"] and kernel.metadata.shared <= 48 * 1024 for kernel in kernels)


def test_the_triton_kernels_compile_for_an_h100(tmp_path):
    pytest.importorskip("triton", reason="Triton is built for Linux only")
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    result = subprocess.run([sys.executable, __file__, "90"], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        compile_triton_kernels(int(sys.argv[1]))
    else:
        check_triton_kernels(sys.argv[1])
