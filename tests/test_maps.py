import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from helpers.kernels.geography import distances
from helpers.report.maps import Map


def sites(longitudes, latitudes):
    return pd.DataFrame({"longitude": longitudes, "latitude": latitudes}, list("ABCDE")[: len(longitudes)])


def test_the_scale_bar_is_true_both_east_and_north():
    figure, (axes,) = Map(sites([9, 11, 10, 10], [60, 60, 59.5, 60.5])).panels(1, 1)
    figure.canvas.draw()
    west, east, south, north = axes.transData.transform([[9, 60], [11, 60], [10, 59.5], [10, 60.5]])
    bar = np.ptp(axes.transData.transform(axes.lines[0].get_xydata())[:, 0])
    km = float(axes.texts[-1].get_text().removesuffix(" km"))
    assert np.array([east[0] - west[0], north[1] - south[1]]) * km / bar == pytest.approx(111.2, rel=1e-3)
    assert [text.get_text() for text in axes.texts[:-1]] == list("ABCD")
    plt.close(figure)


def test_values_are_matched_by_name_and_ground_far_from_them_is_blank():
    region = Map(sites([0, 1, 0, 1, 6], [0, 0, 1, 1, 0]))
    values = pd.Series({"A": 10, "B": 20, "C": 30, "D": 40, "E": np.nan})
    mean, _ = region.kriged(values)
    assert np.array_equal(mean, region.kriged(values[::-1])[0], equal_nan=True)
    a, d, e = mean[distances(region.sites.loc[["A", "D", "E"]], region.cells).argmin(axis=1)]
    assert a < 25 < d and np.isnan(e)


def test_a_network_across_the_date_line_stays_small():
    assert Map(sites([179.5, -179.5, 180], [0, 0, 1])).size.max() < 600
