"""One line for each record, as JSON or as text. Within a handler, a record carries its job's ids."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Protocol

_STANDARD = frozenset(logging.makeLogRecord({}).__dict__) | {"message", "asctime", "color_message"}


class Subject(Protocol):
    def log_fields(self) -> dict[str, object]: ...


subject: ContextVar[Subject | None] = ContextVar("subject", default=None)


def configure(service: str, level: str, style: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(service, as_json=style == "json"))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for chatty in ("uvicorn", "httpx", "httpcore"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    # It logs an error for every try while a broker is down. The broker module says so once.
    logging.getLogger("aiokafka").setLevel(logging.INFO if level == "debug" else logging.CRITICAL)


class _Formatter(logging.Formatter):
    def __init__(self, service: str, *, as_json: bool) -> None:
        super().__init__()
        self._service, self._as_json = service, as_json

    def format(self, record: logging.LogRecord) -> str:
        current = subject.get()
        fields = current.log_fields() if current else {}
        fields |= {name: value for name, value in record.__dict__.items() if name not in _STANDARD}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        if self._as_json:
            head = {"time": time.isoformat(timespec="milliseconds"), "level": level, "service": self._service}
            head |= {"logger": record.name, "message": record.getMessage()}
            return json.dumps(head | fields | head, default=str)
        exception = str(fields.pop("exception", ""))
        line = " ".join([record.getMessage(), *(f"{name}={value}" for name, value in fields.items())])
        lines = [f"{time:%H:%M:%S} {level:<7} {self._service:<10} {line}", *exception.splitlines()]
        return "\n    ".join(map(_printable, lines))


def _printable(line: str) -> str:
    """Users' text cannot begin a line of its own, or talk to the terminal."""
    return (
        line
        if line.isprintable()
        else "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)
    )
