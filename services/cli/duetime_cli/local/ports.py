"""Loopback ports that stay the same from one run to the next."""

import json
import secrets
import socket
from collections.abc import Collection, Iterable
from pathlib import Path

from duetime.errors import SetupError

HOST = "127.0.0.1"

# Below the range that kernels give to outgoing connections, one of which could otherwise take
# a server's port while that server restarts.
_RANGE = range(15000, 32000)


def free_port(avoid: Collection[int] = ()) -> int:
    for _ in range(1000):
        port = secrets.choice(_RANGE)
        if port not in avoid and _obstacle(port) is None:
            return port
    raise SetupError(f"Found no free port on {HOST} between {_RANGE.start} and {_RANGE.stop}.")


def require_free(port: int, way_out: str) -> None:
    if obstacle := _obstacle(port):
        raise SetupError(f"Cannot listen on port {port}: {obstacle}. {way_out}")


def choose_ports(directory: Path, names: Iterable[str]) -> dict[str, int]:
    """A port for each name: the one it last had in `directory` if that is free, or else a new one."""
    record = directory / "ports.json"
    try:
        last = json.loads(record.read_text())
    except (FileNotFoundError, ValueError):
        last = {}
    ports: dict[str, int] = {}
    for name in names:
        reusable = name in last and _obstacle(last[name]) is None
        ports[name] = last[name] if reusable else free_port(avoid={*last.values(), *ports.values()})
    record.write_text(json.dumps(ports))
    return ports


def _obstacle(port: int) -> str | None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            return error.strerror
    return None
