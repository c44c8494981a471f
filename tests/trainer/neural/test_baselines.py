"""The exact tests of each method on the shared loop. All data is synthetic."""

from math import log

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from transrec.core.history import History
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec_trainer.neural.bpr import BPRNet
from transrec_trainer.neural.cml import MetricNet
from transrec_trainer.neural.net import Adam
from transrec_trainer.neural.neumf import GMFNet
from transrec_trainer.neural.pairs import Pairs
from transrec_trainer.neural.products import plain_products, products
from transrec_trainer.neural.transrec_paper import PaperNet
from transrec_trainer.registry import create

USERS, ITEMS, DIM = 12, 9, 8
OWNED = np.random.default_rng(0).random((USERS, ITEMS)) < 0.4
OWNED[0], OWNED[:, 0] = False, True  # the first user has one item alone
EVERYONE, EVERYTHING = torch.arange(USERS), torch.arange(ITEMS)[:, None].expand(-1, USERS)


@pytest.fixture
def pairs():
    return Pairs(csr_array(OWNED.astype(np.float32)), "cpu", 0)


@pytest.fixture
def batch(pairs):
    return next(pairs.batches(1, 2, by_user=True))


def scrambled(net):
    random = torch.Generator().manual_seed(0)
    for weights in net.parameters():
        torch.nn.init.normal_(weights, std=0.5, generator=random)
    return net.eval().requires_grad_(False)


def profile_of(user):
    return Profile(History.of(np.flatnonzero(OWNED[user])), Trends.empty(ITEMS), row=user)


def test_the_optimiser_is_torchs_adam(batch):
    ours, theirs = (scrambled(PaperNet(USERS, ITEMS, DIM, 0.2, 4, True)).requires_grad_() for _ in range(2))
    optimiser, reference = Adam(ours, 0.01), torch.optim.Adam(theirs.parameters(), 0.01)
    for _ in range(3):
        optimiser.descend(ours.loss(*batch))
        reference.zero_grad()
        theirs.loss(*batch).backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_fused_products_and_their_gradients_are_the_plain_ones(batch):
    net, (users, items) = scrambled(BPRNet(USERS, ITEMS, DIM, 0)).requires_grad_(), batch
    fused, plain = (way(net.users, users, net.items, items) for way in (products, plain_products))
    torch.testing.assert_close(fused, plain)
    slopes = [torch.rand(part.shape, generator=torch.Generator().manual_seed(0)) for part in plain]
    torch.testing.assert_close(*(torch.autograd.grad(way, (net.users, net.items), slopes) for way in (fused, plain)))


def test_bpr_loses_ln_2_on_zero_vectors(batch):
    net = BPRNet(USERS, ITEMS, DIM, l2=0.1).requires_grad_(False)
    net.users.zero_(), net.items.zero_()
    assert net.loss(*batch).item() == pytest.approx(log(2))


def test_cml_projects_long_vectors_and_leaves_short_ones():
    net = scrambled(MetricNet(USERS, ITEMS, DIM, 0.2))
    net.users[0] = 0.1
    net.constrain()
    assert torch.cat([net.users, net.items]).norm(dim=1).max() <= 1 + 1e-6
    assert torch.equal(net.users[0], torch.full((DIM,), 0.1))


@pytest.mark.parametrize("own_relation", [False, True])
def test_transrec_with_an_empty_memory_is_cml(batch, own_relation):
    transrec, cml = scrambled(PaperNet(USERS, ITEMS, DIM, 0.2, 4, own_relation)), MetricNet(USERS, ITEMS, DIM, 0.2)
    transrec.memory.zero_()
    cml.users, cml.items = transrec.users, transrec.items
    assert transrec.loss(*batch).item() == pytest.approx(cml.loss(*batch).item())


@pytest.mark.parametrize("own_relation", [False, True])
def test_transrec_follows_the_papers_equations(batch, own_relation):
    net = scrambled(PaperNet(USERS, ITEMS, DIM, 0.2, 4, own_relation))
    keys, memory = net.keys.numpy(), net.memory.numpy()

    def distance(p, q, related):
        attention = np.exp(keys @ (p * related))
        return np.square(p + attention / attention.sum() @ memory - q).sum()

    hinges = [
        max(0, distance(p, owned, owned) + 0.2 - distance(p, other, other if own_relation else owned))
        for p, (owned, *others) in zip(net.users[batch[0]].numpy(), net.items[batch[1].T].numpy(), strict=True)
        for other in others
    ]
    assert net.loss(*batch).item() == pytest.approx(np.mean(hinges), rel=1e-5)


def test_gmf_with_unit_weights_is_the_dot_product():
    net = scrambled(GMFNet(USERS, ITEMS, DIM))
    net.output.weight.fill_(1), net.output.bias.zero_()
    torch.testing.assert_close(net(EVERYONE, EVERYTHING), net.items @ net.users.T)


def test_the_mlps_two_halves_are_one_layer_over_the_joined_vectors(pairs):
    net = scrambled(create("mlp", {"dim": DIM}).net(pairs))
    joined = torch.cat([net.users.expand(ITEMS, -1, -1), net.items[EVERYTHING]], -1)
    first = joined @ torch.cat([net.user_half.weight, net.item_half.weight], 1).T + net.item_half.bias
    plain = net.output(net.third(net.second(first.relu()).relu()).relu())[..., 0]
    torch.testing.assert_close(net(EVERYONE, EVERYTHING), plain)


@pytest.mark.parametrize(("silenced", "left"), [("gmf", "mlp"), ("mlp", "gmf")])
def test_neumf_with_one_branch_silenced_is_the_other(pairs, silenced, left):
    net = scrambled(create("neumf", {"dim": DIM, "l2": 0}).net(pairs))
    for weights in getattr(net, silenced).output.parameters():
        weights.zero_()
    torch.testing.assert_close(net(EVERYONE, EVERYTHING), getattr(net, left)(EVERYONE, EVERYTHING))


def test_a_short_history_leans_on_the_vector_of_a_new_user(pairs):
    alone, mixed = (scrambled(create("mlp", {"prior_items": n}).net(pairs)).scorer(pairs) for n in (0, 3))
    assert mixed.users.dtype == np.float32
    np.testing.assert_allclose(mixed.users[0], (alone.users[0] + 3 * alone.new_user([0])) / 4, atol=1e-5)


def test_the_logit_loss_is_binary_cross_entropy(pairs, batch):
    net = scrambled(create("neumf", {"dim": DIM, "l2": 0}).net(pairs))
    logits = net(*batch)
    labels = torch.tensor([[1.0], [0], [0]]).expand_as(logits)
    torch.testing.assert_close(net.loss(*batch), torch.nn.functional.binary_cross_entropy_with_logits(logits, labels))


def test_fisms_training_scores_are_r_times_pq_without_its_diagonal(pairs, batch):
    net = scrambled(create("fism", {"alpha": 0, "dim": DIM}).net(pairs))
    net.item_bias.zero_()
    expected = torch.tensor(OWNED).float() @ (net.owned @ net.items.T).fill_diagonal_(0)
    torch.testing.assert_close(net.training_scores(*batch)[0], expected[batch])


@pytest.mark.parametrize("loss", ["rmse", "auc"])
def test_fisms_losses_follow_the_paper(pairs, batch, loss):
    net = scrambled(create("fism", {"loss": loss, "alpha": 0.5, "dim": DIM, "l2": 0, "bias_l2": 0}).net(pairs))

    def score(user, item, without):
        history = [other for other in np.flatnonzero(OWNED[user]) if other != without]
        return net.item_bias[item] + net.owned[history].sum(0) @ net.items[item] / max(len(history), 1) ** 0.5

    errors = []
    for user, (owned, *others) in zip(batch[0].tolist(), batch[1].T.tolist(), strict=True):
        if loss == "rmse":
            errors.append(1 - net.user_bias[user] - score(user, owned, owned))
            errors += [net.user_bias[user] + score(user, other, None) for other in others]
        else:
            errors += [1 - score(user, owned, owned) + score(user, other, owned) for other in others]
    assert net.loss(*batch).item() == pytest.approx(np.square(errors).sum() / 2 / len(pairs), rel=1e-5)


@pytest.mark.parametrize("name", ["bpr", "cml", "transrec-paper", "gmf", "mlp", "neumf", "fism"])
def test_served_scores_rank_as_torchs_do_and_their_parts_add_up(name, pairs):
    net = scrambled(create(name, {"dim": DIM} | ({"prior_items": 0} if name in ("mlp", "neumf") else {})).net(pairs))
    scorer, rows = net.scorer(pairs), np.arange(ITEMS, dtype=np.int32)
    for user, expected in enumerate(net(EVERYONE, EVERYTHING).T.numpy()):
        query = scorer.encode(profile_of(user))
        served = scorer.score(query, rows)
        assert sum(scorer.parts(query, 3).values()) == pytest.approx(served[3], abs=1e-5)
        if name == "transrec-paper":
            served = [-scorer.translation(query, row).distance for row in rows]
            assert np.argsort(served).tolist() == np.argsort(scorer.score(query, rows)).tolist()
        np.testing.assert_allclose(served, expected, atol=1e-4)
