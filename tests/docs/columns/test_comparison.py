import napari_moran as nm
from napari_moran.samples.discs import discs

PLANE = discs(size=128, count=4)


def test_comparison(found, volume, check):
    clicks = nm.Annotation(nm.Annotation.of_labels(volume.truth).points, axes="ZYX")
    movie = found["clusters"]
    results = [nm.compare(found["volume"], clicks), nm.compare(movie, movie)]
    check("Scores", [table for each in results for table in (each.summary(), each.curve())])
    check("Matches", [table for each in results for table in (each.table, each.disagreements)])
    agreement = nm.compare_observers(PLANE.truth, [PLANE.truth] * 3)
    fit = nm.fit_settings([(PLANE.image, PLANE.truth)])
    check("Observers and fits", [agreement.table, fit.trials, fit.best])
