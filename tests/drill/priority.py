"""Lets a process that is starting give way to those at work, as if it started on a machine of its own.

Starting three brokers and a few services takes many seconds of CPU. On two cores that would starve the
survivors of a fault, and the drill would time the machine.
"""

import time
from pathlib import Path

from duetime_cli.local import LocalKafka

STARTING, SERVING = 10, 0


def set_niceness(pid, niceness):
    """Each child has its own session, and Linux shares the CPU by session, where `nice` has no say."""
    while True:
        try:
            Path(f"/proc/{pid}/autogroup").write_text(str(niceness))
        except BlockingIOError:  # An ordinary user gets ten changes a second.
            time.sleep(0.1)
            continue
        except OSError:  # It has ended, or this kernel has no such groups.
            pass
        return


class PatientKafka(LocalKafka):
    def start(self):
        super().start()
        for pid in self.pids:
            set_niceness(pid, SERVING)

    def _launch(self, node, lock):
        child = super()._launch(node, lock)
        set_niceness(child.pid, STARTING)
        return child
