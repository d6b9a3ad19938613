import pandas as pd


def test_ranking(command, check):
    command("napari-moran rank cells -o out --ratings ratings.csv")
    check("Ranking", [pd.read_csv(f"out/{name}.csv") for name in ("ranking", "cells")])
    check("Group test", [pd.read_csv("out/groups.csv")])
    check("Correlations", [pd.read_csv("out/correlations.csv")])
