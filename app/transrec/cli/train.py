"""`transrec train` and `transrec worker`."""

import re
import signal
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from transrec.cli.common import open_store
from transrec.cli.models import print_outcome
from transrec.core.errors import InvalidInput

if TYPE_CHECKING:
    from transrec.core.jobs import JobRequest

AlgorithmName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Such as transrec, slim, rp3beta or popular. By default TRANSREC_ALGORITHM, or hybrid."
    ),
]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto (CUDA where there is one), cpu, cuda or cuda:N.")]


def train(
    algorithm: AlgorithmName = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the algorithm. Repeatable.")
    ] = None,
    device: Device = "auto",
    force: Annotated[bool, typer.Option("--force", help="Make the model live whatever the gate finds.")] = False,
    standby: Annotated[bool, typer.Option("--standby", help="Keep the model without making it live.")] = False,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Do not start from the live model.")] = False,
) -> None:
    """Train on the stored events, measure the model, and make it live if it passes the gate.

    The gate rejects a model that is clearly worse than the live one. The exit status is then still 0, and the last
    lines say why, and how to promote it anyway.
    """
    from transrec.cli.progress_bar import ProgressBar
    from transrec_trainer import ranks
    from transrec_trainer.device import choose_device
    from transrec_trainer.job import train_now
    from transrec_trainer.run import follow_first_rank

    with ranks.together():
        if not ranks.is_first():
            follow_first_rank(choose_device(device))
            return
        with open_store() as store:
            request = _request(algorithm, store.settings.algorithm, settings or [], force, standby, from_scratch)
            with ProgressBar() as bar:
                model = train_now(store, request, device, bar)
    print_outcome(model)


def worker(device: Device = "auto") -> None:
    """Take queued jobs, and train when there is no model, on a schedule and after enough new events."""
    from transrec_trainer.device import choose_device
    from transrec_trainer.worker import Worker

    if not re.fullmatch(r"cuda(:\d+)?", device):  # looking for a GPU would load torch into a process that only waits
        choose_device(device)
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with open_store() as store:
        Worker(store, device).run(stop)


def _request(
    algorithm: str | None, default: str, pairs: list[str], force: bool, standby: bool, from_scratch: bool
) -> "JobRequest":
    from pydantic import ValidationError

    from transrec.core.jobs import JobRequest
    from transrec_trainer.registry import create

    given = parse_settings(pairs)
    # The algorithm reads the text, and says best what is wrong with it.
    values = create(algorithm or default, given).model_dump(mode="json", include=set(given))
    if force and standby:
        raise InvalidInput("--force makes the model live and --standby keeps it back. Choose one.")
    try:
        return JobRequest.model_validate(
            {
                "algorithm": algorithm,
                "settings": values,
                "force": force,
                "standby": standby,
                "from_scratch": from_scratch,
            }
        )
    except ValidationError as error:
        raise InvalidInput(f"--set {error.errors()[0]['loc'][1]}: give a number, true, false or one word.") from None


def parse_settings(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise InvalidInput(f"--set: {pair!r} is not KEY=VALUE. Write it like --set epochs=10.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}
