"""`transrec evaluate`."""

from typing import TYPE_CHECKING, Annotated

import typer

from transrec.cli.common import open_store
from transrec.cli.models import print_table
from transrec.cli.train import Device, parse_settings
from transrec.core.errors import InvalidInput, TrainingFailed

if TYPE_CHECKING:
    from transrec_trainer.algorithm import Algorithm
    from transrec_trainer.evaluation.comparison import Comparison, Result

Protocol = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="time, leave-one-out or paper. By default time, where events have timestamps."),
]
Requests = Annotated[int, typer.Option(metavar="N", min=1, help="The most held-out events to rank, drawn at random.")]
Seed = Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Of the split and the sampling.")]


def evaluate(
    algorithm: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME...", help="Such as slim rp3beta. By default TRANSREC_ALGORITHM and popular."),
    ] = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="NAME")] = None,
    protocol: Protocol = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="[NAME.]KEY=VALUE", help="A setting of all that have it, or of one. Repeatable."),
    ] = None,
    k: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="The length of a list.")] = 10,
    requests: Requests = 10_000,
    drop_popular: Annotated[
        float,
        typer.Option(
            metavar="SHARE", min=0, max=0.5, help="Leave out this share of the items, the most popular, such as 0.01."
        ),
    ] = 0,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with figures as fractions.")] = False,
) -> None:
    """Compare algorithms on held-out events. Publishes nothing."""
    from transrec.cli.progress_bar import ProgressBar
    from transrec_trainer.algorithm import Training
    from transrec_trainer.device import choose_device
    from transrec_trainer.evaluation.comparison import compare
    from transrec_trainer.evaluation.protocols import make_trial

    with open_store() as store:
        names = [*(algorithm or []), *(more or [])] or [store.settings.algorithm, "popular"]
        algorithms = _create_all(names, parse_settings(settings or []))
        device = choose_device(device)
        trial = make_trial(store.events.interactions(), protocol, seed)
    if drop_popular:
        trial = trial.long_tail(drop_popular)
    with ProgressBar() as bar:
        comparison = compare(algorithms, trial.at_most(requests), Training(device, bar), k)
    if as_json:
        typer.echo(comparison.model_dump_json(indent=2))
    elif comparison.results:
        _print(comparison)
    if comparison.failures:
        raise TrainingFailed(" ".join(f"{name}: {cause}" for name, cause in comparison.failures.items()))


def _create_all(names: list[str], settings: dict[str, str]) -> list["Algorithm"]:
    from transrec_trainer.registry import algorithm_class, create

    given: dict[str, dict[str, str]] = {name: {} for name in names}
    for target, value in sorted(settings.items(), key=lambda setting: "." in setting[0]):
        name, _, key = target.rpartition(".")
        if name and name not in given:
            raise InvalidInput(f"--set {target}: {name} is not among the algorithms. Add --algorithm {name}.")
        takers = [name] if name else [one for one in given if key in algorithm_class(one).model_fields]
        for taker in takers or names[:1]:  # where none has the key, the first says which keys it has
            given[taker][key] = value
    return [create(name, values) for name, values in given.items()]


def _print(comparison: "Comparison") -> None:
    results = comparison.results
    typer.echo(
        f"Protocol {comparison.protocol}: trained on {comparison.training_events:,} events, "
        f"tested on {results[0].requests:,}. Percent at k = {comparison.k}, with 95% intervals over users.\n"
    )
    rows = [_cells(result) for result in results]
    headings = tuple(heading for heading in rows[0] if any(row[heading] for row in rows))
    cells = [(result.algorithm, *map(row.__getitem__, headings)) for result, row in zip(results, rows, strict=True)]
    print_table(("",), headings, cells)
    if level := [result.algorithm for result in results if result.behind_best and result.behind_best.low <= 0]:
        typer.echo(f"\nWithin noise of {results[0].algorithm} on nDCG, paired over users: {', '.join(level)}.")


def _cells(result: "Result") -> dict[str, str]:
    def percent(figure: float | None) -> str:
        return "" if figure is None else f"{100 * figure:.1f}"

    def with_interval(metric: str) -> str:
        found = result.intervals[metric]
        return f"{percent(found.mean)} ({percent(found.low)}-{percent(found.high)})"

    return {
        "HR": with_interval("hr"),
        "nDCG": with_interval("ndcg"),
        "ARHR": percent(result.arhr),
        "Recall": percent(result.recall),
        "Coverage": percent(result.coverage),
        "Head HR": percent(result.head_hr),
        "Tail HR": percent(result.tail_hr),
        "RMSE": "" if result.rmse is None else f"{result.rmse:.3f}",
        "MAE": "" if result.mae is None else f"{result.mae:.3f}",
        "Training": f"{result.training_seconds:.1f} s",
    }
