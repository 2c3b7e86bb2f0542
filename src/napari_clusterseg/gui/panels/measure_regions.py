"""The composition of each cell, core or field."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.panels.measure_choice import RegionsChoice
from napari_clusterseg.gui.panels.measure_tool import MeasureTool
from napari_clusterseg.gui.runs.rendering import Shown
from napari_clusterseg.gui.state.export import with_unit
from napari_clusterseg.gui.wording import count, fitting_unit
from napari_clusterseg.measure.columns import size_name
from napari_clusterseg.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


class RegionsTool(MeasureTool["pd.DataFrame"]):
    """The Regions tool. It shows each region's shares in a row, and exports the whole table."""

    def __init__(self, controller: DockController) -> None:
        tooltip = "Numbered cells, cores or fields. Each shape of a Shapes layer is a region."
        self.regions = RegionsChoice(controller, "Regions", tooltip)
        action = ("Measure regions", "Find each class's share of each region.")
        super().__init__(controller, "regions", action, self.regions)
        self.regions.changed.connect(self.forget)

    def _job(self) -> Callable[[Shown, Progress], pd.DataFrame]:
        chosen = self.regions.input()

        def measure(shown: Shown, progress: Progress) -> pd.DataFrame:
            result, regions = shown.result, chosen.on(shown.placed)
            table = result.table("T" in result.image.axes, progress, regions=regions)
            if table.empty:
                raise ValueError(f"No region of {chosen.source.name!r} lies on the image.")
            return table

        return measure

    def _show(self, shown: Shown, outcome: pd.DataFrame) -> None:
        import pandas as pd

        n_classes, size = len(shown.result.model.classes.in_use), size_name(shown.result.image)
        firsts = outcome.iloc[::n_classes]
        sizes = outcome[size].to_numpy().reshape(-1, n_classes).sum(axis=1)
        factor, unit = fitting_unit(sizes.max(), outcome.attrs["unit"])
        shares = pd.DataFrame(
            (100 * outcome["fraction"].to_numpy().reshape(-1, n_classes)).round(1),
            firsts["region_name" if "region_name" in firsts else "region"],
            [f"{name} (%)" for name in outcome["name"].iloc[:n_classes]],
        )
        shares.insert(0, f"{size.capitalize()} ({unit})", sizes / factor)
        if "frame" in firsts:
            shares.insert(0, "Frame", firsts["frame"].to_numpy())
        self.table.show_frame(shares)
        regions = count(firsts["region"].nunique(), "region")
        self.summary.say(f"{regions}. Pixels without a class are left out of each.")

    def _exported(self, outcome: pd.DataFrame) -> pd.DataFrame:
        return with_unit(outcome)

    def _inputs(self) -> list[Path]:
        return [self.regions.path] if self.regions.path else []
