"""The client's methods for jobs."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from duetime._wire import encoding, fields, items
from duetime._wire.batches import vouched_for
from duetime._wire.dashboard import DeadGroups
from duetime._wire.insights import Why
from duetime._wire.options import Duration, Id, JobChanges, JobFilters, JobItem, JobOptions
from duetime._wire.records import BulkResult, ItemResult, JobRecord, Page
from duetime.client import batches, schedule_names
from duetime.client.listings import Pager, listing
from duetime.client.plans import BULK_TIMEOUT, Plan, Planner, method


class JobMethods(Planner):
    @method
    def submit(
        self, type: str, payload: Any = None, *, key: str | None = None, **options: Unpack[JobOptions]
    ) -> Plan[JobRecord]:
        """Submits a job, due at `run_at`, after `delay`, or now.

        The same request with the same `key` gives the same job. Another request with it raises `Conflict`.
        """
        if "cron" in options:
            raise fields.invalid("cron", "`submit` makes one job. Use `create_schedule`.")
        body = encoding.body(vouched_for({"type": type, "payload": payload, "key": key, **options}))
        return self._submit(JobRecord, "/jobs", body, keyed=key is not None)

    @method
    def submit_many(self, jobs: Iterable[JobItem | Mapping[str, Any]]) -> Plan[list[ItemResult]]:
        """Submits any number of jobs, each a dict of `submit`'s arguments, and answers in their order.

        An error's `extra` has the `index` of the job at fault, and the `results` of those already stored.
        """
        given = items.mappings("jobs", jobs)
        results = yield from batches.send(self, "jobs", list(map(vouched_for, given)), "key")
        for job, result in zip(given, results, strict=True):
            if result.outcome == "existing" and job.get("key") is None:
                result.outcome = "created"  # An earlier try of this very call made it.
        return results

    @method
    def get(self, id: Id) -> Plan[JobRecord]:
        """Gets a job, with its attempts."""
        return self._call(JobRecord, "GET", _by_id(id), repeatable=True)

    @listing
    def jobs(
        self, *, limit: int | None = None, allow_partial: bool = False, **filters: Unpack[JobFilters]
    ) -> Pager[JobRecord]:
        """Iterates over the jobs that match, newest first, up to `limit` of them."""
        return schedule_names.FilteredPager(self, Page[JobRecord], "/jobs", filters, limit, allow_partial)

    @method
    def edit(self, id: Id, **changes: Unpack[JobChanges]) -> Plan[JobRecord]:
        """Moves or edits a waiting job. Any other raises `Conflict`."""
        return self._call(JobRecord, "PATCH", _by_id(id), changes, repeatable=True)

    @method
    def cancel(self, id: Id, *, interrupt: bool = False, if_status: str | None = None) -> Plan[JobRecord]:
        """Cancels a waiting or dead job. A running one raises `Conflict`, unless `interrupt` is set.

        With `if_status`, a job that has any other status raises `Conflict` and stays as it is.
        """
        query = {"interrupt": interrupt, "if_status": if_status}
        return self._call(JobRecord, "DELETE", _by_id(id), query=query, repeatable=True)

    @method
    def get_by_key(
        self, type: str, key: str, *, owner: str | None = None, sequence: str | None = None
    ) -> Plan[JobRecord]:
        """Gets the job that holds a key. For a job in a sequence, give that too."""
        return self._call(
            JobRecord,
            "GET",
            _by_key(type, key),
            query={"owner": owner, "sequence": sequence},
            repeatable=True,
        )

    @method
    def put(
        self, type: str, payload: Any = None, *, key: str, **options: Unpack[JobOptions]
    ) -> Plan[JobRecord]:
        """Creates the job with this key, or replaces it while it waits. Later on it raises `Conflict`."""
        body = vouched_for({"payload": payload, **options})
        return self._call(JobRecord, "PUT", _by_key(type, key), body, repeatable=True)

    @method
    def cancel_by_key(
        self,
        type: str,
        key: str,
        *,
        interrupt: bool = False,
        if_status: str | None = None,
        owner: str | None = None,
        sequence: str | None = None,
    ) -> Plan[JobRecord]:
        """Cancels the job that holds a key."""
        query = {"interrupt": interrupt, "if_status": if_status, "owner": owner, "sequence": sequence}
        # By the time of a second try, the key could be another job's.
        return self._call(JobRecord, "DELETE", _by_key(type, key), query=query, repeatable=False)

    @method
    def replay(self, id: Id) -> Plan[JobRecord]:
        """Runs a dead job again, under the same id and with a fresh budget of attempts."""
        return self._call(JobRecord, "POST", f"{_by_id(id)}/replay", repeatable=False)

    @method
    def replay_many(
        self, *, over: Duration = 0, limit: int = 10_000, dry_run: bool = False, **filters: Unpack[JobFilters]
    ) -> Plan[BulkResult]:
        """Replays up to `limit` dead jobs that match, spread across `over`."""
        return self._change_jobs("/jobs/replay", filters, over=over, limit=limit, dry_run=dry_run)

    @method
    def cancel_many(
        self, *, limit: int = 10_000, dry_run: bool = False, **filters: Unpack[JobFilters]
    ) -> Plan[BulkResult]:
        """Cancels up to `limit` waiting jobs that match, or with `status="dead"` discards dead ones."""
        return self._change_jobs("/jobs/cancel", filters, limit=limit, dry_run=dry_run)

    def _change_jobs(self, path: str, filters: JobFilters, **more: Any) -> Plan[BulkResult]:
        body = encoding.filters((yield from schedule_names.in_filters(self, filters))) | more
        return (
            yield from self._call(
                BulkResult, "POST", path, body, repeatable=more["dry_run"], timeout=BULK_TIMEOUT
            )
        )

    @method
    def dead_groups(
        self,
        *,
        queue: str | None = None,
        type: str | None = None,
        owner: str | None = None,
        error_contains: str | None = None,
    ) -> Plan[DeadGroups]:
        """Counts dead jobs by queue, type and the first line of their error."""
        query = {"queue": queue, "type": type, "owner": owner, "error_contains": error_contains}
        return self._call(DeadGroups, "GET", "/jobs/dead", query=query, repeatable=True)

    @method
    def why(self, id: Id) -> Plan[Why]:
        """Says why a job has not run yet, or where its lateness went."""
        return self._call(Why, "GET", f"{_by_id(id)}/why", repeatable=True)


def _by_id(id: Id) -> str:
    return f"/jobs/{encoding.id_segment(id)}"


def _by_key(type: str, key: str) -> str:
    path = f"/jobs/by-key/{encoding.segment('type', type)}/{encoding.segment('key', key)}"
    fields.job_type("type", type)  # The API would read what follows a "/" as part of the key.
    return path
