"""An epoch of TransRec over a synthetic log on a GPU: plain eager PyTorch against the path that training takes.

All train the same model on batches of one size, and are then measured on the same
held-out events. A timed epoch includes its shuffle, and leaves out compiling.
"""

import argparse
import math
import time

import torch

from transrec.synthetic import generate_shop
from transrec_trainer.evaluation.holdout import hold_out
from transrec_trainer.evaluation.replay import rank
from transrec_trainer.neural.transrec.fitting import Fitting
from transrec_trainer.neural.transrec.loss import plain_loss
from transrec_trainer.neural.transrec.plan import Plan
from transrec_trainer.neural.transrec.schedule import run_steps
from transrec_trainer.neural.transrec.step import Acceleration
from transrec_trainer.neural.transrec.traits import traits_of

EAGER, UNCOMPILED, COMPILED = Acceleration(), Acceleration(True, False, True), Acceleration(True, True, True)
PATHS = {EAGER: "eager float32", UNCOMPILED: "bf16, Triton, CUDA graphs", COMPILED: "the same, compiled"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=16_000_000, help="to train on; a ninth as many are held out")
    parser.add_argument("--users", type=int, default=53_000)
    parser.add_argument("--items", type=int, default=27_000)
    parser.add_argument("--requests", type=int, default=3000)
    size = parser.parse_args()
    shop = generate_shop(users=size.users, items=size.items, events=round(size.events / 0.9), seed=0)
    holdout = hold_out(shop.interactions())
    plan, traits = Plan.of(holdout.train, "cuda"), traits_of(holdout.log, seed=0)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {len(holdout.train):,} events, {plan}\n")
    print("| Path | Steps with r | First steps, s | Epoch, s | Last loss | nDCG@10 |\n" + "| --- " * 6 + "|")
    for acceleration, memory_share in ((COMPILED, 1), (COMPILED, plan.memory_share), (UNCOMPILED, 1), (EAGER, 1)):
        fitting, losses = Fitting(holdout.train, plan, "cuda", seed=0, traits=traits), []
        if acceleration == EAGER:
            fitting.network.loss = plain_loss
        step, started = fitting.step(acceleration), time.perf_counter()
        for with_memory in {True, memory_share == 1}:
            step(0.0, with_memory)
        step.mean_loss()
        ready = time.perf_counter()
        run_steps(step, 1, plan.learning_rate, memory_share, math.inf, lambda _, loss, kept=losses: kept.append(loss))
        seconds = time.perf_counter() - ready
        quality = rank(fitting.scorer(), holdout, holdout.testing[: size.requests]).mean()
        figures = f"{memory_share:.0%} | {ready - started:.1f} | {seconds:.2f} | {losses[-1]:.3f} | {100 * quality:.2f}"
        print(f"| {PATHS[acceleration]} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
