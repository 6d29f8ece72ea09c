"""MiBici, Guadalajara's bike share: a CSV of trips for each month, and the stations in nomenclatura*.csv.

The last three months only say who left: a rider who was active in the three months before them, and has no trip in
the last two.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from hetprof.tables.converter import Converted, run_converter

TRIP_COLUMNS = {
    "Usuario_Id": "user_id",
    "Destino_Id": "item_id",
    "Inicio_del_viaje": "timestamp",
    "Origen_Id": "location_id",
    "Fin_del_viaje": "end",
    "Genero": "gender",
    "Año_de_nacimiento": "born",
}
AGE_BANDS = {"under 25": 0, "25-29": 25, "30-39": 30, "40+": 40}
UNKNOWN_YEAR = 1900


def convert(raw: Path) -> Converted:
    station_files = sorted(raw.glob("nomenclatura*.csv"))
    trip_files = sorted(set(raw.glob("*.csv")) - set(station_files))
    if not station_files or not trip_files:
        raise ValueError("it needs the monthly files of trips, and nomenclatura*.csv")
    trips = pd.concat([pd.read_csv(file, dtype=str, usecols=list(TRIP_COLUMNS)) for file in trip_files])
    trips = trips.rename(columns=TRIP_COLUMNS).reset_index(drop=True)
    trips["timestamp"] = pd.to_datetime(trips["timestamp"])
    trips["duration_min"] = (pd.to_datetime(trips["end"]) - trips["timestamp"]).dt.total_seconds() / 60
    months = trips["timestamp"].dt.to_period("M")
    months_from_end = (months.max().ordinal - months.array.asi8).astype(int)
    history = trips[months_from_end >= 3]

    riders = history.groupby("user_id")[["gender", "born"]].first()
    born = pd.to_numeric(riders["born"]).where(lambda year: year > UNKNOWN_YEAR)
    ages = history["timestamp"].max().year - born
    recent = riders.index.isin(trips["user_id"][(months_from_end >= 3) & (months_from_end < 6)])
    stayed = riders.index.isin(trips["user_id"][months_from_end < 2])
    users = {
        # Riders who gave no year of birth are all recorded as male.
        "gender": riders["gender"].map({"F": "female", "M": "male"}).where(born.notna()),
        "age": pd.cut(ages, [*AGE_BANDS.values(), np.inf], right=False, labels=list(AGE_BANDS)),
        "churn": pd.Series(np.where(stayed, "stayed", "left"), riders.index).where(recent),
    }
    stations = pd.read_csv(station_files[-1], dtype=str, encoding="latin-1")
    return {
        "events": history[["user_id", "item_id", "timestamp", "location_id", "duration_min"]],
        "users": pd.DataFrame(users).reset_index(),
        "items": stations[["id", "name", "location"]].set_axis(["item_id", "title", "zone"], axis=1),
        "locations": stations[["id", "latitude", "longitude"]].rename(columns={"id": "location_id"}),
    }


if __name__ == "__main__":
    run_converter(convert, __doc__, event_features=["duration_min"])
