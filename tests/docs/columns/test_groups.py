import pandas as pd

import napari_moran as nm


def test_comparison_of_groups(check):
    table = pd.DataFrame({"group": ["ctrl", "drug"], "count": [1, 2]})
    check("Comparison of groups", [nm.compare_groups(table, "count").table])
