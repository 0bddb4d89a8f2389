"""The work that falls to each of several databases. It is counted, since shared cores show no speed-up."""

from benchmarks.harness.results import Figures
from benchmarks.systems.base import WARM_UP_JOBS, System
from benchmarks.workloads.spikes import spike

COUNTERS = """
    select
        (select sum(n_tup_ins + n_tup_upd + n_tup_del) from pg_stat_user_tables) as rows_written,
        (select sum(heap_blks_hit + heap_blks_read + coalesce(idx_blks_hit + idx_blks_read, 0))
         from pg_statio_user_tables) as buffers,
        (select xact_commit from pg_stat_database where datname = current_database()) as transactions
"""
OTHER_CLIENTS = """
    select count(*) from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend' and pid <> pg_backend_pid()
"""


async def work_per_database(system: System, count: int) -> Figures:
    """The busiest database's counters from submit to finish, per 1,000 jobs of the whole installation."""
    figures = await spike(system, count)

    async def disconnected() -> bool:
        return not await system.total(OTHER_CLIENTS)

    # A backend may hold its counts back for ten seconds, but reports them as it ends.
    await system.processes.kill()
    await system.until(disconnected, "the services' connections to end", every=0.1)
    counted = [dict(await database.fetchrow(COUNTERS)) for database in system.databases]
    thousands = (count + WARM_UP_JOBS) / 1000
    return figures | {name: max(int(each[name]) for each in counted) / thousands for name in counted[0]}
