"""Downloads of missing programs, kept in the user's cache."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

from duetime.errors import SetupError


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "duetime"


def fetched(pattern: str) -> list[Path]:
    """The complete downloads whose names match."""
    return [marker.parent for marker in cache_directory().glob(f"{pattern}/.complete")]


def fetch_once(name: str, title: str, download: Callable[[Path], None]) -> Path:
    """The cache's folder `name`, filled by `download` unless an earlier call got to its end.

    A marker says so, rather than a rename, because a conda environment cannot be moved.
    """
    folder = cache_directory() / name
    if fetched(name):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not fetched(name):
                Console(stderr=True).print(f"Fetching {title} into {folder}", markup=False, soft_wrap=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                download(folder)
                (folder / ".complete").touch()
    except OSError as error:
        raise SetupError(
            f"Cannot fetch {title} into {folder}: {error}. XDG_CACHE_HOME chooses another place."
        ) from None
    return folder


def fetch_from_conda(name: str, title: str, specs: list[str]) -> Path:
    """A conda-forge environment that holds `specs`."""

    def download(prefix: Path) -> None:
        # On a thread, as the caller's own may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _install(title, specs, prefix)).result()

    if not fetched(name):
        try:
            import rattler  # noqa: F401
        except ImportError:
            raise SetupError(
                f"{title} is not installed. Install it, or install Duetime with its `local` extra "
                "(`pip install '.[local]'` in a clone), which fetches it."
            ) from None
    return fetch_once(name, title, download)


async def _install(title: str, specs: list[str], prefix: Path) -> None:
    import rattler

    downloads = cache_directory() / "conda"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
    except Exception as error:  # Rattler's errors share no base of their own.
        raise SetupError(
            f"Cannot fetch {title} from conda-forge: {error}. Check the network, or install it yourself."
        ) from None
