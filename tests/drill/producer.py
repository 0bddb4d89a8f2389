"""A steady mix of work sent through the APIs. What is asked and what is acknowledged both go in its log."""

import asyncio
import itertools
import math
import secrets
import time
from datetime import UTC, datetime
from functools import partial

import httpx
import msgspec

from tests.drill.connections import Connections
from tests.drill.records import Acknowledged, Cancel, Interrupt, Move, Resent, Run, Schedule, Sent, Surprise

_LONGEST_UNSTOPPED = 12
"""Long enough for the checker to see that an interrupt had no effect."""
# Faults spend attempts. A job that dies of them would hide one that is lost.
_RETRIES = {"max_attempts": 1000, "backoff": {"initial": 0.2, "max": 1}}


class Producer:
    def __init__(self, apis, api_key, log, random):
        self.acknowledged = 0
        self.eased = False
        """While it is set the quick jobs are left out."""
        self._apis, self._log, self._random = apis, log, random
        self._turns, self._serials = itertools.cycle(apis), itertools.count()
        headers = {"Authorization": f"Bearer {api_key}"}
        self._http = httpx.AsyncClient(timeout=4, transport=Connections(), headers=headers)
        self._schedules = []

    async def close(self):
        await self._http.aclose()

    async def run(self, rate, tick, stop):
        """It keeps its pace whatever the answers, unless ten seconds of work are unanswered."""
        room, next_at = asyncio.Semaphore(round(10 / tick)), time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            while not stop.is_set():
                await room.acquire()
                keyed, others = self._draw(0 if self.eased else round(rate * tick), tick)
                tasks.create_task(keyed).add_done_callback(lambda _: room.release())
                for request in others:
                    tasks.create_task(request)
                next_at = max(next_at + tick, time.monotonic() - 1)
                await asyncio.sleep(next_at - time.monotonic())

    def job(self, type, due=None, *, keyed=True, delay=0.3, options=None, **details):
        """With no `due` it asks for a delay, which must count from the database's clock.

        `details` are fields of `Sent`, or else of the payload.
        """
        serial = next(self._serials)
        noted = {name: value for name, value in details.items() if name in Sent.__struct_fields__}
        payload = {name: value for name, value in details.items() if name not in noted}
        request = {"type": type, "payload": {"serial": serial, **payload}, **_RETRIES, **(options or {})}
        request |= {"run_at": _text(due)} if due else {"delay": delay}
        request |= {name: noted[name] for name in ("group", "sequence") if noted.get(name)}
        if keyed:
            request["key"] = str(serial)
        return request, Sent(serial, due or time.time() + delay, **{"doomed": type == "reject"} | noted)

    async def submit(self, jobs, *, auto_key=False):
        """Gives their ids. With keys or an automatic key they are sent until they are acknowledged, or else once."""
        requests, sent = zip(*jobs, strict=True)
        self._log.write(*sent)
        query = f"?auto_key={time.time_ns() // 10**6:012x}{secrets.token_hex(10)}" if auto_key else ""
        send = partial(self.call, "POST", f"/jobs/batch{query}", {"jobs": requests})
        if (answer := await send(again=False)) is None and (auto_key or "key" in requests[0]):
            self._log.write(Resent(len(jobs)))
            answer = await send()
        if answer is None:
            return []
        ids, now = [result["id"] for result in answer["results"]], time.time()
        self._log.write(*(Acknowledged(job.serial, id, now) for job, id in zip(sent, ids, strict=True)))
        self.acknowledged += len(ids)
        return ids

    async def cancel(self, id):
        self._log.write(Cancel(id))
        if await self.call("DELETE", f"/jobs/{id}", may_conflict=True):
            self._log.write(Cancel(id, time.time()))

    async def interrupt(self, id):
        """It is a plain cancel if the job turns out not to be running."""
        self._log.write(Cancel(id))
        if job := await self.call("DELETE", f"/jobs/{id}?interrupt=true", may_conflict=True):
            self._log.write((Cancel if job["status"] == "cancelled" else Interrupt)(id, time.time()))

    async def create_schedules(self):
        policies = itertools.product(("run_once", "skip", "run_all"), ("skip", "wait", "allow"), range(3))
        first = math.ceil(time.time()) + 1
        for misfire, overlap, variant in policies:
            # `run_all` could never catch up on runs that outlast their interval.
            every, seconds = (3, 0) if misfire == "run_all" else [(1, 0), (2, 0.3), (2, 2.5)][variant]
            job = {"type": "work", "payload": {"seconds": seconds}, **_RETRIES}
            request = {"name": f"{misfire}-{overlap}-{variant}", "spec": f"every {every}s", "job": job}
            request |= {"start_at": _text(first), "misfire": misfire, "overlap": overlap}
            id = (await self.call("POST", "/schedules", request))["id"]
            self._schedules.append(Schedule(id, first, every, math.inf, misfire, overlap))

    async def read_runs(self, until):
        for schedule in self._schedules:
            self._log.write(msgspec.structs.replace(schedule, until=until))
            path = first_page = f"/schedules/{schedule.id}/runs?limit=1000"
            while path:
                page = await self.call("GET", path)
                for run in page["items"]:
                    first, last = (datetime.fromisoformat(run[end]) for end in ("scheduled_for", "through"))
                    self._log.write(
                        Run(schedule.id, first.timestamp(), last.timestamp(), run["count"], run["id"])
                    )
                path = page["next"] and f"{first_page}&cursor={page['next']}"

    async def call(self, method, path, body=None, *, again=True, may_conflict=False):
        """The answer to a request that succeeds, or None. Each try goes to the next API that is up."""
        content = body and msgspec.json.encode(body)
        for tries in itertools.count(1):
            if url := next(self._turns).url or next(self._turns).url:
                try:
                    response = await self._http.request(method, url + path, content=content)
                except httpx.TransportError:
                    pass
                else:
                    if response.is_success:
                        return msgspec.json.decode(response.content)
                    if response.status_code == 409 and may_conflict:
                        return None
                    if response.status_code not in (429, 503):
                        self._log.write(Surprise(time.time(), f"{method} {path} gave {response.text[:300]}"))
                        return None
            if not again:
                return None
            await asyncio.sleep(min(0.1 * tries**2, 2))
        return None

    def _draw(self, count, tick):
        """One tick's requests. Only the quick jobs scale with the rate."""
        random, now = self._random, math.ceil(time.time() / tick) * tick

        def soon(least=0):
            return round(now + least + tick * random.randrange(round(3 / tick)), 3)

        def either():
            return random.choice(["work", "work_in_thread"])

        keyed = [self.job("work" if index % 10 else "work_in_thread", soon()) for index in range(count // 2)]
        keyed += [self.job(either(), soon(), seconds=random.uniform(0.1, most)) for most in (1, 2, 7)]
        keyed += [self.job(random.choice(["fail_twice", "snooze_once", "reject"]), soon())]
        keyed += [
            self.job("work"),
            self.job("work", soon(), options={"urgency": random.choice(["high", "low"])}),
        ]
        pauses = [random.uniform(0, most) for most in (0.2, 0.6, 1)]
        fails = random.choice([None, None, None, "before the commit", "after the commit"])
        keyed += [self.job("raise_the_counter", soon(), counts=True, pauses=pauses, fails=fails)]
        # While one database is away, only jobs without a key are sure of an answer from the other.
        plain = [self.job("work", soon(), keyed=False) for _ in range(count // 6 + 1)]
        covered = [self.job("work", soon(), keyed=False) for _ in range(count // 3 + 1)]
        # Changes are aimed at the instant in which their job starts, or starts again.
        due, aim = soon(1), random.choice([random.gauss(0, 0.03), random.uniform(-0.8, 0.5)])
        target = self.job(random.choice(["work", "fail_twice"]), due)
        change = random.choice([self._cancel, self._cancel, self._move, self._move, self._repeat])
        others = [self.submit(plain), self.submit(covered, auto_key=True), change(target, due + aim, soon(1))]
        if random.random() < 0.2:
            endless = self.job(either(), due, until_stopped=_LONGEST_UNSTOPPED)
            others.append(self._interrupt(endless, due + random.choice([aim, random.uniform(0.5, 2)])))
        return self.submit(keyed), others

    async def _interrupt(self, job, at):
        for id in await self.submit([job]):
            await asyncio.sleep(at - time.time())
            await self.interrupt(id)

    async def _cancel(self, job, at, _):
        for id in await self.submit([job]):
            await asyncio.sleep(at - time.time())
            await self.cancel(id)

    async def _move(self, job, at, to):
        for id in await self.submit([job]):
            await asyncio.sleep(at - time.time())
            self._log.write(Move(id, to))
            if await self.call("PATCH", f"/jobs/{id}", {"run_at": _text(to)}, may_conflict=True):
                self._log.write(Move(id, to, time.time()))

    async def _repeat(self, job, at, _):
        """The same request twice at once, and again as its job moves to history."""
        request, sent = job

        async def send(wait):
            await asyncio.sleep(wait)
            if answer := await self.call("POST", "/jobs", request):
                self._log.write(Acknowledged(sent.serial, answer["id"], time.time()))

        self._log.write(sent)
        await asyncio.gather(send(0), send(0), send(at - time.time()))
        self.acknowledged += 1


def _text(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()
