"""`transrec tune`."""

import shlex
from typing import Annotated

import typer

from transrec.cli.common import open_store
from transrec.cli.evaluate import Protocol, Requests, Seed
from transrec.cli.train import AlgorithmName, Device, parse_settings


def tune(
    algorithm: AlgorithmName = None,
    minutes: Annotated[float, typer.Option(metavar="N", min=0.001, help="When to stop searching.")] = 5,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="Stop sooner, after this many fits.")] = 200,
    protocol: Protocol = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting to hold fixed. Repeatable.")
    ] = None,
    requests: Requests = 6000,
    seed: Seed = 0,
    device: Device = "auto",
) -> None:
    """Search an algorithm's settings on held-out events, and print the command that trains with the best."""
    from transrec.cli.progress_bar import ProgressBar
    from transrec_trainer.algorithm import Training
    from transrec_trainer.device import choose_device
    from transrec_trainer.evaluation import tuning
    from transrec_trainer.evaluation.protocols import make_trial
    from transrec_trainer.registry import create

    fixed = parse_settings(settings or [])
    with open_store() as store:
        name = create(algorithm or store.settings.algorithm, fixed).name
        device = choose_device(device)
        trial = make_trial(store.events.interactions(), protocol, seed).at_most(requests)
    with ProgressBar() as bar:
        tuned = tuning.tune(name, fixed, trial, Training(device, bar), 60 * minutes, trials)

    typer.echo(f"Tried the defaults of {name} and {tuned.attempts} other settings, by the {trial.protocol} protocol.")
    if not tuned.settings:
        typer.echo("None beat the defaults. More --minutes may find some that do.")
    else:
        typer.echo(
            f"On users kept out of the search, the best has an nDCG@10 of {tuned.ndcg:.1%} and the defaults "
            f"{tuned.default_ndcg:.1%} (95% interval of the gain: {tuned.gain.low:+.1%} to {tuned.gain.high:+.1%})."
        )
        if tuned.gain.mean <= 0:
            typer.echo("Its lead in the search did not hold, so keep the defaults.")
        elif tuned.gain.low <= 0:
            typer.echo("That gain is within noise, so the defaults may do as well.")
    chosen = fixed | (tuned.settings if tuned.gain.mean > 0 else {})
    options = [word for key, value in chosen.items() for word in ("--set", f"{key}={value}")]
    typer.echo(f"\n{shlex.join(['transrec', 'train', '--algorithm', name, *options])}")
