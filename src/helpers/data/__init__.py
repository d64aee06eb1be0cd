"""Study files, the reader, quality control, the simulated network and the AQI."""

from helpers.data.aqi import daily_aqi
from helpers.data.daily import to_daily
from helpers.data.project import StudyError
from helpers.data.record import names, season, table, with_variables
from helpers.data.study import Study, load_study
from helpers.data.variables import POLLUTANTS, VARIABLES, label

__all__ = [
    "POLLUTANTS",
    "VARIABLES",
    "Study",
    "StudyError",
    "daily_aqi",
    "label",
    "load_study",
    "names",
    "season",
    "table",
    "to_daily",
    "with_variables",
]
