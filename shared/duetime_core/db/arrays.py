"""Tells the driver about Postgres's own array types.

It would otherwise search the catalogue for each, on every new connection. That costs Postgres three times as much
as the login, just when it has come back from an outage. The driver has no public way to skip the search.
"""

from typing import Any

# The ids of each array type and of its element, which are the same in every Postgres.
_IDS = {
    "bool": (1000, 16),
    "bytea": (1001, 17),
    "float8": (1022, 701),
    "int2": (1005, 21),
    "int4": (1007, 23),
    "int8": (1016, 20),
    "json": (199, 114),
    "jsonb": (3807, 3802),
    "record": (2287, 2249),
    "timestamptz": (1185, 1184),
    "uuid": (2951, 2950),
}
_TYPES = [
    {"oid": array, "name": f"_{name}", "ns": "pg_catalog", "elemtype": element, "elemdelim": b","}
    | dict.fromkeys(("range_subtype", "attrtypoids", "basetype"))
    for name, (array, element) in _IDS.items()
]


def declare(connection: Any) -> None:
    connection._protocol.get_settings().register_data_types(_TYPES)
