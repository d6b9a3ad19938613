"""Running a dock's analysis on all of an image that is larger than memory."""

from typing import Any

from napari.layers import Labels

from napari_moran.backend.progress import Progress
from napari_moran.widgets.model.finder import FinderModel
from napari_moran.widgets.model.placement import Placement
from napari_moran.widgets.reader import file_layers


def run_large(model: FinderModel) -> None:
    """Analyse it all, and add its labels as a layer of their own; the sliders still preview."""
    request = model.whole_request()
    source = request.source.layer
    place = Placement.on(
        source, request.result_axes, axes=request.source.axes, fixed=request.corner
    )

    def work(progress: Progress) -> tuple[Any, Any]:
        result, folder = request.run_in_chunks(progress)
        levels = file_layers(folder)[0][0]
        if isinstance(levels, list):
            return result, [place.array(level) for level in levels]
        return result, place.array(levels)

    def done(outcome: tuple[Any, Any]) -> None:
        result, data = outcome
        settings = request.restated(result.settings)
        described = {"analysis": settings.analysis, "settings": settings.as_dict()}
        name = f"all {model.noun}s · {source.name}"
        metadata = described | {"axes": place.axes}
        layer = Labels(data, name=name, opacity=0.35, metadata=metadata, **place.transform)
        layer.editable = False
        model.layers.outdate()
        model.viewer.add_layer(layer)
        note = "The table shows the preview; Export saves the table and labels of the whole image."
        model.say(f"Whole image: {model.describe(result)}", [*result.warnings, note])

    model.say("Analysing the whole image in chunks…")
    model.run(work, done)
