"""China's daily air quality index."""

import numpy as np
import pandas as pd

from helpers.data.project import StudyError

INDEX = (0, 50, 100, 150, 200, 300, 400, 500)
_2012 = {
    "PM2.5": (0, 35, 75, 115, 150, 250, 350, 500),
    "PM10": (0, 50, 150, 250, 350, 420, 500, 600),
    "SO2": (0, 50, 150, 475, 800, 1600, 2100, 2620),
    "NO2": (0, 40, 80, 180, 280, 565, 750, 940),
    "CO": (0, 2, 4, 14, 24, 36, 48, 60),
    "O3": (0, 100, 160, 215, 265, 800),
}
BREAKPOINTS = {
    "HJ633-2012": _2012,
    "HJ633-2026": _2012
    | {"PM2.5": (0, 35, 60, 115, 150, 250, 350, 500), "PM10": (0, 50, 120, 250, 350, 420, 500, 600)},
}
CATEGORIES = ("excellent", "good", "lightly polluted", "moderately polluted", "heavily polluted", "severely polluted")


def sub_index(concentration: np.ndarray, pollutant: str, standard: str) -> np.ndarray:
    """One pollutant's index, rounded up. It stays at the top of its scale beyond the last breakpoint."""
    points = BREAKPOINTS[standard][pollutant]
    if standard == "HJ633-2026":  # rounds concentrations first, ties to even; the inner round removes binary error
        scale = 10 if pollutant == "CO" else 1
        concentration = np.rint(np.round(concentration * scale, 9)) / scale
    return np.ceil(np.round(np.interp(concentration, points, INDEX[: len(points)]), 9))


def daily_aqi(frame: pd.DataFrame, standard: str = "HJ633-2012") -> pd.DataFrame:
    """`aqi`, `category` and `primary` for daily concentrations: µg/m³, CO in mg/m³, O3 as its maximum 8-hour mean."""
    if standard not in BREAKPOINTS:
        raise StudyError(f"unknown AQI standard {standard!r}: choose from {', '.join(BREAKPOINTS)}")
    known = frame.reindex(columns=list(_2012)).astype(float)
    parts = pd.DataFrame({name: sub_index(known[name].to_numpy(), name, standard) for name in known}, frame.index)
    aqi = parts.max(axis=1)
    if standard == "HJ633-2026":  # with a pollutant missing, only an index above 100 stands
        aqi = aqi.where(parts.notna().all(axis=1) | (aqi > 100)).clip(lower=1)
    leading = parts.eq(aqi.where(aqi > 50), axis=0)
    primary = leading.astype(object).dot(parts.columns + ", ").str.removesuffix(", ")
    category = pd.cut(aqi, [-1, 50, 100, 150, 200, 300, np.inf], labels=CATEGORIES)
    return pd.DataFrame({"aqi": aqi, "category": category, "primary": primary})
