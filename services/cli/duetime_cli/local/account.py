"""The account that Postgres runs under, since it refuses root."""

import os
import pwd
import shutil
import subprocess
from pathlib import Path

from duetime.errors import SetupError


def hand_over(path: Path) -> None:
    """Makes `path` and all below it the server's, so that a directory made by anyone can be served."""
    if os.geteuid() != 0:
        return
    account = _account()
    if path.stat().st_uid != account.pw_uid:
        for entry in [*path.rglob("*"), path]:
            os.lchown(entry, account.pw_uid, account.pw_gid)


def unprivileged(program: Path, data: Path) -> list[str]:
    """What to put before a command so that it does not run as root, yet reaches `program` and `data`.

    Either may lie under a folder that only root can enter, such as its home. Opening that folder would
    open it to everyone, so the server gets the least capability that lets it pass, and only if it needs one.
    """
    if os.geteuid() != 0:
        return []
    account = _account()
    setpriv = shutil.which("setpriv")
    if setpriv is None:
        raise SetupError("Postgres refuses root. Run as an ordinary user, or install setpriv (util-linux).")
    plain = [setpriv, f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}", "--clear-groups"]
    # Containers withhold the first capability by default, and grant the second.
    for prefix in (plain, plain + _keeping("dac_read_search"), plain + _keeping("dac_override")):
        probe = [*prefix, "/bin/sh", "-c", 'test -x "$0" && test -w "$1"', str(program), str(data)]
        if subprocess.run(probe, capture_output=True).returncode == 0:
            return prefix
    raise SetupError(
        f"Postgres refuses root, and the user {account.pw_name} cannot reach {program} and {data}. "
        "Run as an ordinary user, or choose a data directory and an XDG_CACHE_HOME that others may enter."
    )


def _keeping(capability: str) -> list[str]:
    # Without the secure bit, access(2) ignores capabilities, and Postgres checks its own files with it.
    return [
        f"--inh-caps=+{capability}",
        f"--ambient-caps=+{capability}",
        "--securebits=+no_setuid_fixup",
        "--no-new-privs",
    ]


def _account() -> pwd.struct_passwd:
    for name in ("postgres", "nobody"):
        try:
            return pwd.getpwnam(name)
        except KeyError:
            continue
    raise SetupError("Postgres refuses root, and there is no user postgres or nobody. Run as another user.")
