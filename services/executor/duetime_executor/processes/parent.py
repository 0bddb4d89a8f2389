"""What a worker or an isolated process is handed by its parent. `child.py` is the other side."""

import faulthandler
import fcntl
import os
import signal
import socket
import sys
from typing import Any

import msgspec

from duetime._calling.threads import Threads
from duetime.job import Job, current
from duetime_core.runtime.garbage import collector
from duetime_executor.processes import lifeline
from duetime_executor.processes.board import Board
from duetime_executor.processes.channel import Channel
from duetime_executor.processes.child import ANSWERED, WHERE_SIGNAL
from duetime_executor.processes.options import Options


class Parent:
    def __init__(self) -> None:
        self.options = msgspec.json.decode(sys.argv[1], type=Options)
        parent, *descriptors = map(int, sys.argv[2:])
        sys.argv[:] = ["duetime", "executor"]  # For apps that look at their arguments as they are imported.
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        channel, board, self._stacks, *lifelines = descriptors
        lifeline.hold(lifelines)
        if os.getppid() != parent:  # It ended before the lifeline could tell.
            os._exit(1)
        self.channel, self.board = Channel(socket.socket(fileno=channel)), Board(board)
        fcntl.fcntl(self._stacks, fcntl.F_SETFL, os.O_APPEND)  # The parent empties the file.
        signal.signal(WHERE_SIGNAL, self._name_the_job)
        faulthandler.register(WHERE_SIGNAL, self._stacks, all_threads=False, chain=True)
        faulthandler.enable(self._stacks, all_threads=False)

    def _name_the_job(self, *_: object) -> None:
        """Python runs this within whatever blocks the main thread, even a regular expression, and in its context."""
        self.board.note_thread(job.id if (job := current.get()) else "")
        os.write(self._stacks, ANSWERED.encode())


class NotedThreads(Threads):
    """Threads that note on the board which job they run."""

    def __init__(self, limit: int, board: Board) -> None:
        super().__init__(limit)
        self._note = board.note_thread

    def before_each(self, job: Job[Any]) -> None:
        collector.check_in_thread()
        self._note(job.id)
