"""What the local Postgres and the local Kafka have in common."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from duetime_cli.local.lock import DirectoryLock


class LocalServer(ABC):
    """It runs for the length of a `with` block, and holds its directory while it does."""

    def __init__(self, directory: Path | str) -> None:
        self.directory = Path(directory).resolve()
        self._lock: DirectoryLock | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @abstractmethod
    def start(self) -> None:
        """Starts whatever of it is not running, and returns once it is ready."""

    @abstractmethod
    def stop(self) -> None: ...

    def _hold_directory(self) -> DirectoryLock:
        self._lock = self._lock or DirectoryLock(self.directory)
        return self._lock

    def _release_directory(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None
