"""A form that is generated from a class of settings."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_clusterseg.gui.widgets.controls import control_for, extra, tooltip
from napari_clusterseg.gui.widgets.layout import Fields, Row
from napari_clusterseg.settings import Settings, explain

SettingsT = TypeVar("SettingsT", bound=Settings)


class Form(QObject, Generic[SettingsT]):
    """The controls of one class of settings, in a `basic` and an `advanced` group.

    It keeps the values itself, so that a spin box never rounds what a script has set.
    `edited` carries the name of a setting that the user changed.
    """

    edited = Signal(str)

    def __init__(
        self, kind: type[SettingsT], parent: QObject, beside: Mapping[str, QWidget] | None = None
    ) -> None:
        super().__init__(parent)
        self.kind = kind
        self.basic, self.advanced = Fields(), Fields()
        self.controls = {name: control_for(field) for name, field in kind.model_fields.items()}
        self.values: dict[str, Any] = {}
        for name, field in kind.model_fields.items():
            control = self.controls[name]
            control.setParent(self)
            control.setObjectName(name)
            control.native.setObjectName(name)
            control.edited.connect(self._on_edited)
            widget = (
                Row(control.native, beside[name]) if beside and name in beside else control.native
            )
            group = self.advanced if extra(field, "advanced") else self.basic
            group.add(field.title or name, widget, tooltip(field))
        self.set(kind())

    def get(self) -> SettingsT:
        """The settings, validated."""
        try:
            return self.kind(**self.values)
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    def set(self, settings: SettingsT) -> None:
        """Show `settings`."""
        if type(settings) is not self.kind:
            raise ValueError(f"This form shows {self.kind.__name__}, not {settings!r}.")
        for name, value in settings:
            self.set_value(name, value)

    def set_value(self, name: str, value: Any) -> None:
        """Show one setting."""
        self.values[name] = value
        self.controls[name].show_value(value)

    def _on_edited(self, value: Any) -> None:
        sender = self.sender()
        assert sender is not None
        self.values[sender.objectName()] = value
        self.edited.emit(sender.objectName())
