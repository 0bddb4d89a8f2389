"""Files of unquoted `NAME=value` lines."""

import tempfile
from collections.abc import Mapping
from pathlib import Path


def read_env(path: Path) -> dict[str, str]:
    lines = path.read_text().splitlines() if path.exists() else []
    return dict(line.split("=", 1) for line in lines if "=" in line)


def write_env(path: Path, values: Mapping[str, str]) -> None:
    """In one step, as others wait for the file, and for its owner's eyes only, as it holds a password."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}-", delete=False) as draft:
        draft.writelines(f"{name}={value}\n" for name, value in values.items())
    Path(draft.name).replace(path)
