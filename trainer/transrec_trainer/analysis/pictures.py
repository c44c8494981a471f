"""An analysis as PNG files."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten

import matplotlib
import numpy as np
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from transrec.core.analysis import Analysis, AttentionMap, Relations

MATCHES_SHOWN = 24
STYLE = {
    "text.parse_math": False,  # attribute names are users' text
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "savefig.dpi": 130,
}


def draw(analysis: Analysis, folder: Path) -> list[Path]:
    """Draw each analysis that the model's events had the data for."""
    paths = []
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        for name, figure in _figures(analysis):
            paths.append(folder / f"{name}.png")
            figure.savefig(paths[-1])
    return paths


def _figures(analysis: Analysis) -> Iterator[tuple[str, Figure]]:
    for attention in (analysis.by_rating, analysis.by_time):
        if attention.groups:
            yield f"attention-by-{attention.by}", _heat_map(attention)
    if analysis.relations.matches:
        yield "relations", _matches(analysis.relations)


def _heat_map(attention: AttentionMap) -> Figure:
    """Slots differ far more from each other than between groups, so colour shows the change within a slot."""
    weights = np.array([group.attention for group in attention.groups]).T
    change = weights - np.array(attention.overall)[:, None]
    slots, groups = weights.shape
    figure = Figure((4 + 0.75 * groups, 2.2 + 0.3 * slots))
    axes = figure.add_subplot()
    scale = CenteredNorm(halfrange=max(np.abs(change).max(), 0.01))  # flat attention must look flat
    image = axes.imshow(change, cmap="RdBu_r", norm=scale, aspect="auto")
    for (slot, group), weight in np.ndenumerate(weights):
        dark = abs(scale(change[slot, group]) - 0.5) > 0.3
        axes.text(group, slot, f"{weight:.1%}", ha="center", va="center", size=8, color="white" if dark else "black")
    labels = [
        f"{label}\nn = {group.events:,}" for label, group in zip(_labels(attention), attention.groups, strict=True)
    ]
    axes.set_xticks(range(groups), labels, size=8)
    axes.set_yticks(range(slots), [f"M{slot + 1}" for slot in range(slots)])
    axes.set(title=f"Mean attention by {attention.by}", ylabel="Memory slot")
    axes.set_xlabel("Start of the time bin (UTC)" if attention.by == "time" else "Rating")
    axes.spines[:].set_visible(False)
    figure.colorbar(image, format=PercentFormatter(1), label="Above or below the slot's mean")
    return figure


def _labels(attention: AttentionMap) -> list[str]:
    labels = [group.label for group in attention.groups]
    if attention.by != "time":
        return labels
    days = [label[:10] for label in labels]
    return days if len(set(days)) == len(days) else [f"{label[:10]}\n{label[11:16]}" for label in labels]


def _matches(relations: Relations) -> Figure:
    matches = relations.matches[:MATCHES_SHOWN]
    places = np.arange(len(matches))
    figure = Figure((8, 1.6 + 0.45 * len(matches)))
    axes = figure.add_subplot()
    for shift, values, label, colour in (
        (-0.2, [one.match for one in matches], "Nearest relation vector", "#b2182b"),
        (0.2, [one.chance for one in matches], "Chance", "#b0b0b0"),
    ):
        bars = axes.barh(places + shift, values, 0.4, label=label, color=colour)
        axes.bar_label(bars, fmt="{:.1%}", padding=3, size=8)
    axes.set_yticks(places, [shorten(one.label, 50) for one in matches])
    axes.set(
        title=f"Pairs of events that share an attribute (n = {relations.events:,})", ylim=(len(matches) - 0.4, -0.6)
    )
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure
