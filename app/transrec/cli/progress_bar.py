"""Showing how a fit is going: a bar on a terminal, and otherwise a line for each stage."""

from typing import Self

from rich import progress as rich
from rich.console import Console

from transrec_trainer.algorithm import Progress


class ProgressBar(Progress):
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = rich.Progress(
            rich.TextColumn("{task.description:<24}", markup=False),
            rich.BarColumn(),
            rich.TaskProgressColumn(),
            rich.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("starting", total=1.001)  # a finished task would stop its clock

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def report(self, stage: str, done: float, **figures: float) -> None:
        if self._bar.disable and stage != self._bar.tasks[0].description:
            self._bar.console.out(f"Training: {stage}")
        self._bar.update(self._task, description=stage, completed=done)
