"""Apache Kafka in KRaft mode on loopback."""

import shutil
import socket
import struct
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from duetime_cli.local.child import Child
from duetime_cli.local.lock import DirectoryLock
from duetime_cli.local.ports import HOST, choose_ports, require_free
from duetime_cli.local.programs import java, kafka_libraries
from duetime_cli.local.server import LocalServer

KAFKA_VERSION = "4.4.0"

_CLUSTER_ID = "ZHVldGltZS1sb2NhbC0wMQ"

_JVM_OPTIONS = {
    "quick": ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"],
    "bench": ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"],
}

_PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
}


class LocalKafka(LocalServer):
    """A cluster of `nodes` servers, numbered from 0, each both broker and controller.

    It can be started again after `stop`, `kill`, `wipe` or a crash, and keeps its ports. The `quick`
    profile starts sooner and `bench` runs faster. `extra_listener` names a second protocol to serve, such
    as SASL_SSL, whose keys and mechanisms go in `properties` and whose users go in `format_arguments`.
    """

    def __init__(
        self,
        directory: Path | str,
        version: str = KAFKA_VERSION,
        nodes: int = 1,
        profile: Literal["quick", "bench"] = "quick",
        properties: Mapping[str, object] | None = None,
        *,
        extra_listener: str | None = None,
        format_arguments: Sequence[str] = (),
    ) -> None:
        super().__init__(directory)
        self.version = version
        self.nodes = range(nodes)
        self.properties = dict(properties or {})
        self.processes: dict[int, Child] = {}
        self._jvm_options = _JVM_OPTIONS[profile]
        self._listeners = ["CONTROLLER", "PLAINTEXT", *([extra_listener] if extra_listener else [])]
        self._format_arguments = format_arguments
        self._ports: dict[str, int] = {}

    @cached_property
    def java(self) -> Path:
        """The `java` that runs it. `keytool` is beside it."""
        return java()

    @cached_property
    def libraries(self) -> Path:
        return kafka_libraries(self.version)

    @property
    def bootstrap_servers(self) -> str:
        return self.servers("PLAINTEXT")

    def servers(self, listener: str) -> str:
        return ",".join(f"{HOST}:{self.port(node, listener)}" for node in self.nodes)

    def port(self, node: int = 0, listener: str = "PLAINTEXT") -> int:
        return self._ports[f"{listener}-{node}"]

    @property
    def pids(self) -> list[int]:
        return [self.processes[node].pid for node in self.nodes]

    def start(self) -> None:
        """Starts the nodes that are not running, and returns once consumers can join a group."""
        lock = self._hold_directory()
        try:
            names = [f"{listener}-{node}" for node in self.nodes for listener in self._listeners]
            self._ports = self._ports or choose_ports(self.directory, names)
            down = [n for n in self.nodes if n not in self.processes or not self.processes[n].running]
            # No node is ready without a quorum, so all start before any is waited for.
            for node in down:
                self.processes[node] = self._launch(node, lock)
            for node in down:
                self.processes[node].wait_until(partial(_has_coordinator, self.port(node)), timeout=180)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """A lone node shuts down in order. Of several, the last would wait in vain for their quorum."""
        try:
            if len(self.processes) == 1:
                self.processes[0].stop()
        finally:
            self.kill()

    def kill(self) -> None:
        """Ends every node as a crash would. `processes[node].kill()` ends one."""
        for process in self.processes.values():
            process.kill()
        self._release_directory()

    def wipe(self) -> None:
        """Ends every node and deletes its data."""
        self.kill()
        with DirectoryLock(self.directory):
            for folder in self.directory.glob("node-*"):
                shutil.rmtree(folder)

    def _launch(self, node: int, lock: DirectoryLock) -> Child:
        for listener in self._listeners:
            require_free(self.port(node, listener), "Kafka needs it: stop what holds it.")
        folder = self.directory / f"node-{node}"
        folder.mkdir(exist_ok=True)
        config, log, formatted = folder / "server.properties", folder / "kafka.log", folder / "formatted"
        properties = self._properties_of(node) | {"log.dirs": folder / "data"} | self.properties
        config.write_text("".join(f"{name}={_escape(value)}\n" for name, value in properties.items()))
        jvm: list[str | Path] = [self.java, *self._jvm_options, "-cp", self.libraries / "*"]
        jvm += ["-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        if not formatted.exists():
            shutil.rmtree(folder / "data", ignore_errors=True)
            arguments = ["format", "-t", _CLUSTER_ID, "-c", str(config), *self._format_arguments]
            Child("Kafka's storage tool", [*jvm, "kafka.tools.StorageTool", *arguments], log=log).finish()
            formatted.touch()
        return Child("Kafka", [*jvm, "kafka.Kafka", config], log=log, pass_fds=[lock.fd])

    def _properties_of(self, node: int) -> dict[str, object]:
        addresses = [f"{name}://{HOST}:{self.port(node, name)}" for name in self._listeners]
        voters = [f"{voter}@{HOST}:{self.port(voter, 'CONTROLLER')}" for voter in self.nodes]
        protocols = ["CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in self._listeners[1:])]
        replicas = min(len(self.nodes), 3)
        return {
            **_PROPERTIES,
            "node.id": node,
            "listeners": ",".join(addresses),
            "advertised.listeners": ",".join(addresses[1:]),
            "listener.security.protocol.map": ",".join(protocols),
            "controller.quorum.voters": ",".join(voters),
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "min.insync.replicas": max(replicas - 1, 1),
        }


def _escape(value: object) -> str:
    """Java reads a properties file as Latin-1 with backslash escapes, and a path may hold anything."""
    units = struct.iter_unpack(">H", str(value).encode("utf-16-be"))
    return "".join(chr(unit) if 32 <= unit < 127 and unit != 92 else f"\\u{unit:04x}" for (unit,) in units)


def _has_coordinator(port: int) -> bool:
    """Sends FindCoordinator (version 1). The port opens seconds before the answer is free of errors,
    and asking makes the broker create the offsets topic that a group's first member would wait for.
    """
    group = b"duetime-ready"
    request = struct.pack(f">hhihh{len(group)}sb", 10, 1, 0, -1, len(group), group, 0)
    try:
        with socket.create_connection((HOST, port), timeout=2) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            with connection.makefile("rb") as answer:
                _size, _correlation, _throttle, error = struct.unpack(">iiih", answer.read(14))
    except (OSError, struct.error):
        return False
    return bool(error == 0)
