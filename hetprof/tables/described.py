"""What the tables other than the events say: of items, locations, users and their links."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hetprof.storage import State
from hetprof.tables.descriptions import Descriptions, read_items, read_locations, read_user_features
from hetprof.tables.links import read_links
from hetprof.tables.log import Log
from hetprof.tables.schema import Schema
from hetprof.tables.table import Table
from hetprof.tables.values import Coded, as_chunks, concatenate, flattened

_ID_COLUMNS = {"items": "item_id", "locations": "location_id", "users": "user_id"}


@dataclass
class Described:
    """A table that was not given is None."""

    items: Descriptions | None
    locations: Descriptions | None
    users: Descriptions | None
    links: Coded | None
    """As from `read_links`."""

    @classmethod
    def read(cls, tables: dict[str, Table], schema: Schema) -> "Described":
        """This uses up the loaded tables, to save memory."""
        described = cls(
            read_items(tables["items"], schema.attribute_kinds) if "items" in tables else None,
            read_locations(tables["locations"]) if "locations" in tables else None,
            read_user_features(tables["users"], schema.user_feature_kinds, schema.placeholders)
            if "users" in tables
            else None,
            read_links(tables["links"]) if "links" in tables else None,
        )
        for table in tables.values():
            table.release()
        return described

    @classmethod
    def of_log(cls, log: Log) -> "Described":
        users = None
        if log.user_features:
            cells = {name: flattened(as_chunks(feature.cells())) for name, feature in log.user_features.items()}
            has_some = np.any([feature.is_known for feature in log.user_features.values()], axis=0)
            users = Descriptions.of_table(pa.table({"user_id": log.user_ids} | cells).filter(has_some))
        links = None if log.links is None else Coded(log.user_ids, log.links.ravel()).compacted()
        return cls(Descriptions.of_table(log.items), Descriptions.of_table(log.locations), users, links)

    @classmethod
    def merge(cls, parts: Sequence["Described"]) -> "Described":
        """Where they differ, the latest cell that is not empty holds."""
        merged = {}
        for name, id_column in _ID_COLUMNS.items():
            tables = [own.per_id(id_column) for part in parts if (own := getattr(part, name))]
            together = Descriptions.of_table(pa.concat_tables(tables, promote_options="default")) if tables else None
            merged[name] = together and Descriptions.of_table(together.per_id(id_column, latest=True))
        links = None
        if given := [part.links for part in parts if part.links]:
            ends = [Coded(own.values, own.codes.reshape(2, -1)[end]) for end in (0, 1) for own in given]
            links = concatenate(ends)
        return cls(merged["items"], merged["locations"], merged["users"], links)

    def user_ids(self) -> list[pa.Array]:
        return [coded.values for coded in (self.users and self.users.ids, self.links) if coded]

    def without_users(self, ids: pa.Array) -> "Described":
        links = self.links
        if links:
            links = links.where(np.tile(~links.is_in(ids).reshape(2, -1).any(0), 2))
        users = self.users and self.users.where(~self.users.ids.is_in(ids))
        return Described(self.items, self.locations, users, links)

    def state(self) -> State:
        tables = {name: (own := getattr(self, name)) and own.per_id(column) for name, column in _ID_COLUMNS.items()}
        return tables | {"links": self.links and self.links.cells()}

    @classmethod
    def restore(cls, state: State) -> "Described":
        items, locations, users = (
            None if state[name] is None else Descriptions.of_table(state[name]) for name in _ID_COLUMNS
        )
        return cls(items, locations, users, None if state["links"] is None else concatenate([Coded.of(state["links"])]))
