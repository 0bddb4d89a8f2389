"""Lets a schedule's name stand for its id. Text that reads as a UUID is an id, and any other is looked up first."""

import contextlib
from collections.abc import Mapping
from typing import Any, TypeVar, cast
from uuid import UUID

from duetime._wire import encoding
from duetime._wire.options import Id
from duetime._wire.records import Page, ScheduleRecord
from duetime.client.listings import Pager
from duetime.client.plans import Plan, Planner

T = TypeVar("T")


def by_name(name: str) -> str:
    return f"/schedules/by-name/{encoding.segment('name', name)}"


def id_of(client: Planner, schedule: Id) -> Plan[str]:
    with contextlib.suppress(ValueError):
        return str(UUID(str(schedule)))
    return (yield from client._call(ScheduleRecord, "GET", by_name(cast(str, schedule)), repeatable=True)).id


def path_of(client: Planner, schedule: Id) -> Plan[str]:
    return f"/schedules/{(yield from id_of(client, schedule))}"


def in_filters(client: Planner, filters: Mapping[str, Any]) -> Plan[dict[str, Any]]:
    if not (schedule := filters.get("schedule_id")):
        return dict(filters)
    return {**filters, "schedule_id": (yield from id_of(client, schedule))}


class FilteredPager(Pager[T]):
    """For a list that has the filter `schedule_id`."""

    def fill(self) -> Plan[None]:
        self._query = yield from in_filters(self._client, self._query)
        yield from super().fill()


class SchedulePager(Pager[T]):
    """For a list that belongs to one schedule, such as its `runs`."""

    def __init__(
        self,
        client: Planner,
        kind: type[Page[T]],
        schedule: Id,
        part: str,
        query: Mapping[str, Any],
        limit: int | None,
        allow_partial: bool,
    ) -> None:
        super().__init__(client, kind, "", query, limit, allow_partial)
        self._schedule, self._part = schedule, part

    def fill(self) -> Plan[None]:
        self._path = self._path or f"{(yield from path_of(self._client, self._schedule))}/{self._part}"
        yield from super().fill()
