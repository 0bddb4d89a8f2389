"""The hardware, as it is published beside the figures."""

import platform
import re
from contextlib import suppress
from pathlib import Path

import psutil


def describe() -> dict[str, str]:
    return {
        "CPU": f"{psutil.cpu_count()} cores of {_processor()}",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}",
    }


def _processor() -> str:
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return model[1]
    return platform.processor() or "an unknown processor"
