"""The chart of a sweep, drawn without a screen."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

# A bare Figure, unlike pyplot, never loads a GUI toolkit.
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_clusterseg.io.atomic import replacing
from napari_clusterseg.io.writers.png import as_view
from napari_clusterseg.methods import Method
from napari_clusterseg.pipeline.sweep import Sweep, Trial

if TYPE_CHECKING:
    import pandas as pd


def save_chart(path: Path, choice: Sweep, method: Method) -> None:
    """Save the silhouette and the method's own criterion over k, and the best k's classes."""
    figure = Figure(figsize=(12, 3.8), dpi=150, layout="constrained")
    panels = [["silhouette", "stability"]] + ([[method.criterion]] if method.criterion else [])
    *curves, classes = figure.subplots(1, len(panels) + 1)
    for axes, columns in zip(curves, panels, strict=True):
        _curves(axes, choice.table, columns, choice.best_k)
    _profile(classes, next(trial for trial in choice.trials if trial.k == choice.best_k))
    figure.suptitle(f"{method.title}: the best silhouette is at k = {choice.best_k}")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(path) as temporary:
        figure.savefig(temporary)
        if path.suffix.lower() == ".png":
            shape = (*figure.canvas.get_width_height()[::-1], 4)
            temporary.write_bytes(as_view(temporary.read_bytes(), shape))


def _curves(axes: Axes, table: "pd.DataFrame", columns: list[str], best_k: int) -> None:
    shown = [column for column in columns if column in table]
    for column in shown:
        axes.plot(table["k"], table[column], marker="o", label=column)
    axes.axvline(best_k, color="0.6", linestyle="--", zorder=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="classes (k)", ylabel=", ".join(shown).replace("_", " "))
    if len(shown) > 1:
        axes.legend(frameon=False)


def _profile(axes: Axes, trial: Trial) -> None:
    """Each class's silhouette values, as a band as high as its share of the pixels."""
    ends = np.cumsum([0, *map(len, trial.profile)])
    for values, start, color in zip(trial.profile, ends, trial.model.colors, strict=False):
        axes.stairs(
            values,
            start + np.arange(len(values) + 1),
            orientation="horizontal",
            fill=True,
            fc=color,
        )
    axes.axvline(trial.silhouette, color="0.3", linestyle="--")
    axes.set_yticks((ends[1:] + ends[:-1]) / 2, [str(n) for n in range(1, len(ends))])
    axes.set(xlabel=f"silhouette at k = {trial.k}", ylabel="class", ylim=(max(ends[-1], 1), 0))
