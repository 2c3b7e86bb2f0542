"""A form that follows from the declarations of a class of settings."""

from typing import Any, Generic, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from qtpy.QtCore import QObject, Signal

from napari_clusterseg.gui.widgets.channels import ChannelList, ChannelPairs
from napari_clusterseg.gui.widgets.controls import (
    Control,
    Numbers,
    is_kind,
    scalar_control,
    type_options,
)
from napari_clusterseg.gui.widgets.layout import Fields
from napari_clusterseg.gui.widgets.sliders import SlidControl
from napari_clusterseg.image.image import Image
from napari_clusterseg.settings import Display, Settings, explain

SettingsT = TypeVar("SettingsT", bound=Settings)


class Form(QObject, Generic[SettingsT]):
    """The controls of one class of settings, in a `basic` and an `advanced` group.

    It keeps the values itself, so that a spin box never rounds what a script has set. A setting
    that doesn't apply to the image is hidden, unless it has been changed from its default.

    `edited` carries the name of a setting that the user changed, and `dragged` whether a slider
    is held.
    """

    edited = Signal(str)
    dragged = Signal(bool)

    def __init__(self, kind: type[SettingsT], parent: QObject) -> None:
        super().__init__(parent)
        self.kind = kind
        self.basic, self.advanced = Fields(), Fields()
        self.controls = {name: _control(field) for name, field in kind.model_fields.items()}
        self.defaults: dict[str, Any] = dict(kind())
        self.values: dict[str, Any] = {}
        self._image: Image | None = None
        self._titles = {name: field.title or name for name, field in kind.model_fields.items()}
        for name in self._row_order():
            control, field = self.controls[name], kind.model_fields[name]
            control.setParent(self)
            control.setObjectName(name)
            control.edited.connect(self._on_edited)
            if isinstance(control, SlidControl):
                control.dragged.connect(self.dragged)
            self._group(name).add(self._titles[name], control.native, field.description or "")
        self.update(self.defaults)

    def display(self, name: str) -> Display:
        """What the setting declares about how it is shown."""
        return Display.of(self.kind.model_fields[name])

    def get(self) -> SettingsT:
        """The settings, validated."""
        try:
            return self.kind(**self.values)
        except ValidationError as error:
            raise ValueError(explain(error, self._titles)) from None

    def set(self, settings: SettingsT) -> None:
        """Show `settings`."""
        if type(settings) is not self.kind:
            raise ValueError(f"This form shows {self.kind.__name__}, not {settings!r}.")
        self.update(dict(settings))

    def update(self, values: dict[str, Any]) -> None:
        """Show some settings, and leave the others."""
        for name, value in values.items():
            self.values[name] = value
            self.controls[name].show_value(value)
        self._hide_what_does_nothing()

    def suit(self, image: Image) -> None:
        """Offer only what applies to this image."""
        self._image = image
        for control in self.controls.values():
            control.suit(image)
        self._hide_what_does_nothing()

    def channel_values(self) -> dict[str, Any]:
        """The settings that name channels, and so mean nothing for an image with other ones."""
        return {
            name: self.values[name]
            for name, control in self.controls.items()
            if isinstance(control, ChannelList | ChannelPairs)
        }

    def _row_order(self) -> list[str]:
        """A row lies below the one that shows or hides it, so that this stays under the mouse."""
        places = {name: place for place, name in enumerate(self.controls)}

        def rank(name: str) -> float:
            return max(places[name], places.get(self.display(name).needs or "", -1) + 0.5)

        return sorted(places, key=rank)

    def _group(self, name: str) -> Fields:
        return self.advanced if self.display(name).advanced else self.basic

    def _is_changed(self, name: str) -> bool:
        return bool(self.values[name] != self.defaults[name])

    def _hide_what_does_nothing(self) -> None:
        for name, control in self.controls.items():
            display = self.display(name)
            needs = display.needs if display.needs in self.values else None
            if needs and display.needs_one_of:
                shown = self.values[needs] in display.needs_one_of or self._is_changed(name)
            elif needs:
                shown = self._is_changed(needs)
            else:
                shown = is_kind(self._image, display.only) or self._is_changed(name)
            self._group(name).show_row(control.native, shown)

    def _on_edited(self, value: Any) -> None:
        sender = self.sender()
        assert sender is not None
        name = sender.objectName()
        self.values[name] = self.defaults[name] if value is None else value
        self._hide_what_does_nothing()
        self.edited.emit(name)


def _control(field: FieldInfo) -> Control:
    """The control for a setting, chosen by its type."""
    if control := scalar_control(field):
        slider = Display.of(field).slider
        return SlidControl(control, slider) if slider else control
    kind = type_options(field)[0]
    if get_origin(kind) is dict:
        return ChannelPairs()
    return ChannelList() if get_args(kind)[-1] is ... else Numbers(Display.of(field))
