"""What the graph takes from the locations."""

import numpy as np
import pyarrow as pa

from hetprof.batching import group_ranges
from hetprof.graph.relation import Relation
from hetprof.tables.log import Log

_DIVISIONS = ("location_id", "country", "region", "city")
_FARTHEST = 5
"""In standard deviations."""


def divisions(log: Log) -> pa.Table:
    """The locations' ids and administrative levels."""
    return log.locations.select([name for name in _DIVISIONS if name in log.locations.column_names])


def visited_places(log: Log) -> Relation:
    """location -> user, without repeats."""
    visits = Relation(log.user_sessions, log.session_location, len(log.locations))
    runs = map(visits.run, group_ranges(visits.degrees))
    return Relation.stack(run.keep(run.sources >= 0).summed() for run in runs)


def standardised_coordinates(log: Log, reference: Log, reference_numbers: np.ndarray) -> np.ndarray:
    """(locations, 2), and 0 where unknown. The reference's own coordinates hold for the locations that it has."""
    coordinates = _coordinates(log.locations)
    stored = _coordinates(reference.locations)
    is_known = reference_numbers >= 0
    of_known = stored[reference_numbers[is_known]]
    coordinates[is_known] = np.where(np.isnan(of_known), coordinates[is_known], of_known)
    complete = stored[~np.isnan(stored).any(1)]
    if not len(complete):
        return np.zeros(coordinates.shape, np.float32)
    standardised = (coordinates - complete.mean(0)) / np.maximum(complete.std(0), 1e-3)
    return np.nan_to_num(standardised).clip(-_FARTHEST, _FARTHEST).astype(np.float32)


def _coordinates(locations: pa.Table) -> np.ndarray:
    coordinates = np.full((len(locations), 2), np.nan)
    for axis, name in enumerate(("latitude", "longitude")):
        if name in locations.column_names:
            coordinates[:, axis] = locations[name].to_numpy()
    return coordinates
