import pytest

from napari_moran.samples.puncta import puncta
from napari_moran.widgets.reader import image_layers


@pytest.fixture
def add(viewer):
    """Return a function that adds an Image as the reader would, and gives its first layer."""

    def added(image):
        return [viewer.add_image(data, **options) for data, options, _ in image_layers(image)][0]  # noqa: RUF015

    return added


@pytest.fixture
def image():
    return puncta(size=160).image


@pytest.fixture
def dock(add, image, open_dock, settle):
    """The dock, opened on `image`, once it shows its first result."""
    add(image)
    dock = open_dock("Moran Segmentation")
    settle(dock)
    return dock


@pytest.fixture
def pick(settle):
    """Return a function that chooses an entry of a button's menu, and waits for the dock."""
    from qtpy.QtWidgets import QPushButton

    def picked(dock, button, entry):
        actions = dock.findChild(QPushButton, button).menu().actions()
        next(action for action in actions if action.text().startswith(entry)).trigger()
        settle(dock)

    return picked
