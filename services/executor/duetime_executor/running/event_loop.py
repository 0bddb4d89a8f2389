"""An event loop that handlers cannot end, and that notes which attempt uses each task and thread."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any, TypeVar, cast

import uvloop

from duetime._calling import forks
from duetime.job import current
from duetime_executor.running.handed_off import HandedOff, handed_off, run_marked

T = TypeVar("T")


class Loop(uvloop.Loop):
    def __init__(self, note_thread: Callable[[str], None]) -> None:
        super().__init__()
        self._note_thread = note_thread

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any]
        if (factory := self.get_task_factory()) and sys.version_info[:2] == (3, 13):
            # uvloop would add `eager_start`, which this version's `eager_task_factory` does not take.
            task = cast(Any, factory)(self, coro, **options)
        else:
            task = super().create_task(coro, **options)
        if attempt := handed_off.get():
            attempt.add_task(task)
        return task

    def run_in_executor(self, executor: Executor | None, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        """Cancelling the future that this gives does not stop a thread, so the attempt keeps one that shows its end."""
        attempt = handed_off.get()
        if attempt is None or attempt.closed:  # A task that a handler started may outlive it.
            return super().run_in_executor(executor, func, *args)
        if executor is not None:
            attempt.add_thread(work := executor.submit(func, *args))
            return asyncio.wrap_future(work, loop=self)
        mark, call = self.mark_thread_work(attempt, func, args)
        try:
            awaited = asyncio.ensure_future(super().run_in_executor(None, call))
        except BaseException:
            mark.cancel()
            raise
        awaited.add_done_callback(lambda _: mark.cancel())
        return awaited

    def mark_thread_work(
        self, attempt: HandedOff, function: Callable[..., Any], arguments: tuple[Any, ...]
    ) -> tuple[Future[None], Callable[[], Any]]:
        """Adds work to the attempt. Gives its mark, and the call to pass to a thread. See `run_marked`."""
        mark, job = Future[None](), current.get()
        note = partial(self._note_thread, job.id if job else "")
        attempt.add_thread(mark)
        return mark, partial(run_marked, mark, note, function, arguments)


def run(main: Coroutine[Any, Any, T], note_thread: Callable[[str], None] = lambda _: None) -> T:
    """As `uvloop.run`, except that only `main` ends it.

    asyncio lets a `SystemExit` or `KeyboardInterrupt` in any task or callback out of the loop. By then the task has
    it as its exception, so once the loop runs again, whoever awaits that task gets it as any other error.

    `note_thread` is called with a job's id, in each of the loop's threads that begins work for that job.
    """
    forks.guard()
    with asyncio.Runner(loop_factory=partial(Loop, note_thread)) as runner:
        loop = runner.get_loop()
        task = loop.create_task(main)
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            try:
                loop.run_forever()
            except (SystemExit, KeyboardInterrupt) as error:
                if forks.in_child:
                    forks.end_child(error)
                if signal.getsignal(signal.SIGINT) is signal.default_int_handler and not task.done():
                    raise  # The loop does not yet handle Ctrl-C, so no job has started, and this may be one.
        return task.result()
