"""`transrec models`: the registry."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from transrec.cli.common import open_store

if TYPE_CHECKING:
    from transrec.core.reports import ModelRecord

app = typer.Typer(help="List the models, promote one, or roll back.")

ModelId = Annotated[int, typer.Argument(metavar="ID", min=1, max=2**31 - 1, help="As `transrec models` lists it.")]


@app.command("list")
@app.callback(invoke_without_command=True)
def list_models(context: typer.Context) -> None:
    """List the models, newest first. This is the default."""
    if context.invoked_subcommand:
        return
    with open_store() as store:
        models = store.models.all()
    if not models:
        typer.echo("There are no models yet. Run `transrec train`.")
        return
    rows = [
        (
            *(str(model.id), model.status, model.algorithm, f"{model.created_at:%Y-%m-%d %H:%M}"),
            *(f"{model.events:,}", f"{model.quality.ndcg:.1%}", f"{model.quality.baseline.ndcg:.1%}"),
        )
        for model in models
    ]
    print_table(("id", "status", "algorithm", "trained (UTC)"), ("events", "nDCG@10", "popular"), rows)


@app.command()
def show(model_id: ModelId) -> None:
    """A model's figures, and what the gate found."""
    with open_store() as store:
        print_outcome(store.models.get(model_id))


@app.command()
def promote(model_id: ModelId) -> None:
    """Make a model live, whatever the gate found."""
    from transrec.serving import promotion

    with open_store() as store:
        _print_live(promotion.promote(store, model_id))


@app.command()
def rollback() -> None:
    """Return to the model that was live before this one."""
    from transrec.serving import promotion

    with open_store() as store:
        _print_live(promotion.roll_back(store))


def print_outcome(model: "ModelRecord") -> None:
    report, k = model.quality, model.quality.k
    origin = f", starting from model {model.parent_id}" if model.parent_id else ""
    typer.echo(
        f"Trained {model.algorithm} on {model.events:,} events in {model.seconds:.0f} s on {model.device}{origin}."
    )
    typer.echo(f"On {report.requests:,} held-out events ({report.protocol}):\n")
    parts = ((f"  {name}", figures) for name, figures in report.parts.items())
    rows = [
        (name, *(f"{figure:.1%}" for figure in (of.hr, of.ndcg, of.recall, of.coverage)))
        for name, of in ((model.algorithm, report), *parts, ("baseline (popular)", report.baseline))
    ]
    print_table(("",), (f"HR@{k}", f"nDCG@{k}", f"Recall@{k}", "Coverage"), rows)
    typer.echo(f"\n{model.reason}")
    if model.status == "live":
        _print_live(model)
    else:
        typer.echo(f"Model {model.id} is not live ({model.status}). `transrec models promote {model.id}` makes it so.")


def _print_live(model: "ModelRecord") -> None:
    typer.echo(f"Model {model.id} ({model.algorithm}) is live.")


def print_table(words: tuple[str, ...], numbers: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*words, *(Column(name, justify="right") for name in numbers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(width=120).print(table)
