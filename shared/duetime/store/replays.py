"""Brings dead jobs back to waiting."""

from uuid import UUID

from duetime.model.lanes import Lane
from duetime.store import ticks
from duetime.store.database import Database, Session
from duetime.store.notices import Due


async def replay(database: Database, delays: dict[UUID, float]) -> tuple[int, Due]:
    """A schedule's job stays dead if it would overlap another, against the schedule's policy."""

    async def revive(session: Session) -> tuple[int, Due]:
        dead = await session.fetch("read_dead_schedules", ids=list(delays))
        schedule_ids = list({schedule_id for _, schedule_id in dead if schedule_id})
        states = await ticks.reopen(session, schedule_ids) if schedule_ids else {}
        busy = {id for id, state in states.items() if state.unfinished}
        chosen = []
        for id, schedule_id in dead:
            if schedule_id in states and states[schedule_id].timing.overlap != "allow":
                if schedule_id in busy:
                    continue
                busy.add(schedule_id)
            chosen.append(id)
        rows = await session.fetch("replay", ids=chosen, delays=[delays[id] for id in chosen])
        due = (
            await ticks.advance(session, (await ticks.read_states(session, list(states))).values())
            if states
            else Due()
        )
        for queue, urgency, run_at in rows:
            due.add(Lane(queue, urgency), run_at)
        return len(rows), due

    return await database.transact(revive)
