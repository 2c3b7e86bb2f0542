"""The Measure page: the classes' values, their objects, their regions, and their accuracy."""

from qtpy.QtWidgets import QButtonGroup, QWidget

from napari_clusterseg.gui.controller import DockController
from napari_clusterseg.gui.panels.measure_classes import ClassCharts
from napari_clusterseg.gui.panels.measure_compare import CompareTool
from napari_clusterseg.gui.panels.measure_objects import ObjectsTool
from napari_clusterseg.gui.panels.measure_regions import RegionsTool
from napari_clusterseg.gui.widgets.layout import Column, Row, button

_TOOLTIPS = {
    "Classes": "See each class's values.",
    "Objects": "Count and measure the objects of a class.",
    "Regions": "Find the classes' shares in each cell, core or field.",
    "Compare": "Score the result against known classes, or against another result.",
}


class MeasurePage(Column):
    """A row of four switches, above the one tool that is switched on."""

    def __init__(self, controller: DockController) -> None:
        self.classes, self.objects = ClassCharts(controller), ObjectsTool(controller)
        self.regions, self.compare = RegionsTool(controller), CompareTool(controller)
        parts: list[QWidget] = [self.classes, self.objects, self.regions, self.compare]
        self.switches = {title: button(title, tooltip) for title, tooltip in _TOOLTIPS.items()}
        super().__init__(Row(*self.switches.values()), *parts)
        group = QButtonGroup(self)
        for switch, part in zip(self.switches.values(), parts, strict=True):
            switch.setCheckable(True)
            switch.toggled.connect(part.setVisible)
            group.addButton(switch)
            part.hide()
        self.box.setStretchFactor(self.classes, 1)
        self.classes.box.addStretch()
        self.switches["Classes"].setChecked(True)
