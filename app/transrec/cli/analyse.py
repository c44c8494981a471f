"""`transrec analyse`."""

from pathlib import Path
from typing import Annotated

import typer

from transrec.cli.common import open_store
from transrec.core.errors import NotFound


def analyse(
    model: Annotated[
        int | None, typer.Option(metavar="ID", min=1, max=2**31 - 1, help="By default the live one.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", file_okay=False, help="The folder to write to.")] = Path(
        "analysis"
    ),
) -> None:
    """Draw what a model's memory has learned: attention by rating and by time, and the relation analysis."""
    from transrec_trainer.analysis.pictures import draw

    with open_store() as store:
        model = model or store.models.live_id()
        if model is None:
            raise NotFound("No model is live. Run `transrec train`, or name one with --model.")
        analysis = store.models.analysis(model)
    out.mkdir(parents=True, exist_ok=True)
    figures = out / "analysis.json"
    figures.write_text(analysis.model_dump_json(indent=2), encoding="utf-8")
    for path in (*draw(analysis, out), figures):
        typer.echo(f"Wrote {path}")
    for found, picture, data in (
        (analysis.by_rating.groups, "attention by rating", "the events have no ratings"),
        (analysis.by_time.groups, "attention by time", "the events have no timestamps"),
        (analysis.relations.matches, "relations", "users and items have no attributes that group them"),
    ):
        if not found:
            typer.echo(f"No picture of {picture}: {data}.")
