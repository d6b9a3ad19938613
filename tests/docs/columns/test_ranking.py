import pandas as pd


def test_ranking(command, check):
    command("napari-moran rank cells -o out --ratings ratings.csv")
    names = "ranking", "cells", "groups", "correlations"
    check("Ranking", [pd.read_csv(f"out/{name}.csv") for name in names])
