"""One line for each record, as JSON or as text. Within a handler, a record carries its job's ids."""

import io
import json
import logging
import sys
from datetime import UTC, datetime

from duetime._calling.log_fields import NO_JOB, add_to_records

_STANDARD = frozenset(logging.makeLogRecord({}).__dict__) | {"message", "asctime", "color_message"}


def configure(service: str, level: str, style: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(service, as_json=style == "json"))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    logging.lastResort = handler
    logging.getLogger("duetime").setLevel(level.upper())
    logging.captureWarnings(True)
    for chatty in ("uvicorn", "httpx", "httpcore"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    # It logs an error for every try while a broker is down. The broker module says so once.
    logging.getLogger("aiokafka").setLevel(logging.INFO if level == "debug" else logging.CRITICAL)


def make_way_for_app() -> None:
    """Call it before an app is imported, and `resume` once the app has started.

    `basicConfig` does nothing while the root logger has a handler. Ours still serves as the last resort.
    """
    logging.root.handlers.clear()
    # When stdout is a pipe, `print` would otherwise hold its output until 8 KB had built up.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    add_to_records()


def resume() -> None:
    """Keeps the app's handlers, if it has set any. `dictConfig` turns off every logger that it does not name."""
    if not logging.root.handlers and logging.lastResort:
        logging.root.addHandler(logging.lastResort)
    for name, logger in logging.root.manager.loggerDict.copy().items():
        if name.partition(".")[0] == "duetime" and isinstance(logger, logging.Logger):
            logger.disabled = False


class _Formatter(logging.Formatter):
    def __init__(self, service: str, *, as_json: bool) -> None:
        super().__init__()
        self._service, self._as_json = service, as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            name: value
            for name, value in record.__dict__.items()
            if name not in _STANDARD and not (value is None and name in NO_JOB)
        }
        if record.exc_text or record.exc_info:
            fields["exception"] = record.exc_text or self.formatException(
                record.exc_info or (None, None, None)
            )
        time, level = datetime.fromtimestamp(record.created, UTC), record.levelname.lower()
        if self._as_json:
            head = {"time": time.isoformat(timespec="milliseconds"), "level": level, "service": self._service}
            head |= {"logger": record.name, "message": record.getMessage()}
            return json.dumps(head | fields | head, default=str)
        exception = str(fields.pop("exception", None) or fields.pop("stack", ""))
        line = " ".join([record.getMessage(), *(f"{name}={value}" for name, value in fields.items())])
        lines = [f"{time:%H:%M:%S} {level:<7} {self._service:<10} {line}", *exception.splitlines()]
        return "\n    ".join(map(_printable, lines))


def _printable(line: str) -> str:
    """Escapes control characters, so that users' text cannot forge a log line or control the terminal."""
    return (
        line
        if line.isprintable()
        else "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)
    )
