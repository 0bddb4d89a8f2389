"""Puts a dispatcher together: one set of loops for each database, and one Kafka publisher."""

import asyncio
import contextlib
import socket
from functools import partial

from duetime.errors import Unavailable
from duetime_core.db import notices
from duetime_core.db.cluster import Store
from duetime_core.db.database import Database
from duetime_core.db.notices import Due, Listener, Notifier
from duetime_core.fleet import presence
from duetime_core.fleet.chores import Chore
from duetime_core.flow import debounce
from duetime_core.hints.publisher import Publisher
from duetime_core.runtime.loops import Alarm, Loops, Step
from duetime_core.runtime.service import Service
from duetime_core.settings import Settings
from duetime_core.telemetry import activity, metrics
from duetime_dispatcher import debouncer, upkeep
from duetime_dispatcher.admitter import Admitter
from duetime_dispatcher.backfiller import Backfiller
from duetime_dispatcher.batch_keeper import BatchFinisher, BatchKeeper
from duetime_dispatcher.claimer import Claimer
from duetime_dispatcher.debouncer import Debouncer
from duetime_dispatcher.hinter import Hinter
from duetime_dispatcher.lookout import Lookout
from duetime_dispatcher.membership import Membership
from duetime_dispatcher.parker import Parker
from duetime_dispatcher.retention import DeadRetention, Retention
from duetime_dispatcher.sequencer import Sequencer
from duetime_dispatcher.sweeper import Sweeper
from duetime_dispatcher.ticker import Ticker
from duetime_dispatcher.type_parker import TypeParker


async def serve(settings: Settings, listener: socket.socket) -> None:
    publisher = Publisher(settings) if settings.kafka_bootstrap_servers else None
    async with Store(settings.database_urls, connections=6) as store:
        async with Loops() as loops:
            service = Service(store, loops)
            service.stop_on_signals()
            if publisher:
                loops.spawn("kafka", publisher.run())
                metrics.kafka_up.labels("publisher").set_function(lambda: publisher.link.up)
            admitters: list[Admitter] = []
            finisher = BatchFinisher(store)
            for database in store.databases:
                _start_loops(settings, service, database, publisher, admitters, finisher)
            loops.run("finish batches", finisher.step, finisher.alarm)
            loops.run("forget", partial(upkeep.forget_what_was_undone, store))
            loops.run("activity", activity.Reporter(store).step)
            if len(store.databases) > 1:
                loops.run("copy", partial(upkeep.copy_between_databases, store))
            async with service.serving(listener):
                await service.stopping.wait()
        # Leaving lets the other dispatchers take these shards at once, before this one's leases expire.
        with contextlib.suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(2):
                await store.on_each(lambda database: presence.leave(database, service.name))


def _start_loops(
    settings: Settings,
    service: Service,
    database: Database,
    publisher: Publisher | None,
    admitters: list[Admitter],
    finisher: BatchFinisher,
) -> None:
    loops, notifier = service.loops, Notifier(database)
    membership = Membership(database, service.name, publisher)
    loops.run(f"shards {database.name}", membership.step)
    claimer, hinter = None, None
    if publisher:
        hinter = Hinter(database, membership, publisher)
        claimer = Claimer(database, membership, hinter)
        loops.run(f"hints {database.name}", hinter.step, hinter.alarm)
    lookout = Lookout(database, claimer)
    loops.run(f"look {database.name}", lookout.step)

    def run_for(chore: Chore, name: str, step: Step, alarm: Alarm | None = None) -> None:
        loops.run(f"{name} {database.name}", *lookout.when(chore, step, alarm))

    if claimer:
        run_for("claims", "claim", claimer.step, claimer.alarm)
        loops.run(f"reload {database.name}", claimer.reload_later_jobs)
    run_for("ticks", "ticker", Ticker(database, membership, notifier, hinter).step)
    run_for("backfills", "backfills", Backfiller(database, notifier).step)
    loops.run(f"sweep {database.name}", Sweeper(database, notifier).step)
    run_for("sequences", "sequences", Sequencer(database).step)
    run_for("merges", "debounce", Debouncer(database, notifier, debounce.unmerged, debouncer.POLL).step)
    run_for(
        "successors", "successors", Debouncer(database, notifier, debounce.stuck, debouncer.STUCK_POLL).step
    )
    loops.run(f"prune {database.name}", partial(upkeep.prune, database))

    def holds_first_shard() -> bool:
        return min(service.store.shards_of(database), default=None) in membership.shards

    loops.run(f"retention {database.name}", Retention(database, settings.retention, holds_first_shard).step)
    dead_retention = DeadRetention(database, settings.dead_retention, holds_first_shard)
    loops.run(f"dead retention {database.name}", dead_retention.step)
    loops.run(f"zones {database.name}", upkeep.Rezoner(database).step)
    batches = BatchKeeper(service.store, database, finisher, holds_first_shard)
    run_for("batch_changes", "count batches", batches.fold)
    run_for("cancelled_batches", "cancel batches", batches.cancel)
    loops.run(f"expire batches {database.name}", partial(batches.expire, settings.retention))
    parker = Parker(database, notifier, holds_first_shard)
    run_for("rules", "park", parker.step, parker.alarm)
    run_for("types", "types", TypeParker(database, notifier, holds_first_shard).step)
    admitters.append(admitter := Admitter(service.store, database, lambda shard: shard in membership.shards))
    run_for("rules", "admit", admitter.step, admitter.alarm)

    def hear(due: Due) -> None:
        parker.hear(due)
        if claimer:
            lookout.open("claims")
            claimer.hear(due)

    def admit(type: str) -> None:
        for each in admitters:  # A job's database need not be its limit's home.
            each.hear(type)

    receivers = {notices.DUE: notices.of_due(hear), notices.PERMITS: admit}
    service.listen(listener := Listener(database, receivers))
    lookout.needs_notices = lambda needed: listener.tune(receivers if needed else ())
