"""The `transrec` command. A command's module imports what is slow to load inside its function, so --help is quick."""

import os
import signal
import sys

import typer

from transrec.cli import (
    admin,
    analyse,
    demo,
    evaluate,
    export_lists,
    exporting,
    importing,
    models,
    serve,
    train,
    tune,
    up,
)
from transrec.core.errors import TransrecError

app = typer.Typer(
    help="Personal, explained recommendations from an event log. Start with `transrec demo` or `transrec up FILE`.",
    epilog="Data lives in ./.transrec, unless TRANSREC_HOME or TRANSREC_DATABASE_URL names another place.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.command(short_help="Run the service on a synthetic shop.")(demo.demo)
app.command(short_help="Import, train, serve and keep retraining, all in one.")(up.up)
app.command("import")(importing.import_)
app.add_typer(exporting.app, name="export")
exporting.app.command(short_help="Write each user's list from the live model.")(export_lists.recommendations)
app.command(short_help="Train a model, and make it live if it passes the gate.")(train.train)
app.command()(serve.serve)
app.command(short_help="Run the trainer alone: queued jobs and retraining.")(train.worker)
app.command()(evaluate.evaluate)
app.command(short_help="Search an algorithm's settings.")(tune.tune)
app.command(short_help="Draw what a model's memory has learned.")(analyse.analyse)
app.add_typer(models.app, name="models")
app.command(short_help="Print the API key and the admin key.")(admin.keys)
app.command()(admin.migrate)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind and clean up, as on Ctrl-C
    try:
        app(prog_name="transrec")
    except Exception as error:
        if os.environ.get("TRANSREC_LOG_LEVEL", "").lower() == "debug":
            raise
        from transrec.core.logs import redact

        sys.exit(f"Error: {redact(_message(error))}")


def _message(error: Exception) -> str:
    match error:
        case TransrecError():
            return str(error)
        case MemoryError():
            return "Out of memory. Give the process more, or use fewer events."
        case OSError(filename=str() as path):
            return f"{path}: {error.strerror}. Check the path, its permissions and the free space."
    return f"{type(error).__name__}: {error}. Set TRANSREC_LOG_LEVEL=debug to see where it arose."
