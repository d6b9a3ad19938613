import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QWidget

import napari_moran as nm
from napari_moran.widgets.shared.form import SettingsForm


@pytest.fixture
def form(qtbot):
    visible = ["method", "order", "sensitivity", "alpha", "pixel_size_um", "permutations"]
    sliders = {"order": (1, 20), "sensitivity": (-1, 1)}
    form = SettingsForm(nm.SegmentSettings, visible, sliders=sliders)
    qtbot.addWidget(form)
    return form


def values_of(spec):
    low, high = max(spec.low, -1e9), min(spec.high, 1e9)
    if spec.choices:
        values = st.sampled_from(list(spec.choices))
    elif spec.kind is int:
        values = st.integers(int(low), int(high))
    elif spec.kind is float:
        values = st.floats(low, high).filter(lambda value: not 0 < abs(value) < 1e-50)
    else:
        values = st.booleans() if spec.kind is bool else st.just("ZYX")
    return values | st.none() if spec.optional else values


SPECS = {name: spec for name, spec in nm.SegmentSettings.specs().items() if name != "taught"}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.fixed_dictionaries({name: values_of(spec) for name, spec in SPECS.items()}))
def test_any_settings_come_back_exactly(form, values):
    form.apply(nm.SegmentSettings(**values))
    assert form.settings == nm.SegmentSettings(**values)


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("alpha", "0.0001", 0.0001),
        ("alpha", "1e-5", 1e-5),
        ("alpha", "7", 0.05),
        ("pixel_size_um", "0,0645", 0.0645),
        ("pixel_size_um", "0.0645 µm", 0.0645),
        ("pixel_size_um", "abc", None),
        ("permutations", "999", 999),
        ("permutations", "9,999", 9999),
    ],
)
def test_typed_numbers_survive_and_bad_ones_change_nothing(form, qtbot, name, typed, value):
    box = form.findChild(QWidget, name)
    box.lineEdit().clear()
    for character in typed:
        box.lineEdit().insert(character)
    qtbot.keyClick(box, Qt.Key.Key_Return)
    assert getattr(form.settings, name) == value


def test_an_automatic_value_is_shown_and_can_be_fixed_and_freed(form):
    slider, auto = form.findChild(QWidget, "order"), form.findChild(QWidget, "order_auto")
    form.show_chosen(nm.SegmentSettings(order=7))
    assert (slider.value(), form.settings.order) == (7, None)
    auto.click()
    assert form.settings.order == 7
    auto.click()
    assert form.settings.order is None
    slider.setValue(3)
    form.show_chosen(nm.SegmentSettings(order=7))
    assert form.settings.order == 3


def test_scrolling_over_a_control_leaves_it_alone(form, qapp):
    button, keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    phase = Qt.ScrollPhase.NoScrollPhase
    for name in ("order", "sensitivity", "alpha", "weights"):
        turn = QWheelEvent(
            QPointF(), QPointF(), QPoint(), QPoint(0, -120), button, keys, phase, False
        )
        qapp.sendEvent(form.findChild(QWidget, name), turn)
    assert form.settings == nm.SegmentSettings()
