"""Follows a Dockerfile in a folder, as far as that can be done with no container engine."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

from tests.deploy.tools import programs, run

# The other steps would change this machine. The tests' own uv and tini stand in for what they install.
_REPEATED = ("uv ", "pip install --no-cache-dir --requirement ")


class Image:
    def __init__(self, root):
        self.root = self.workdir = root
        self.environment = {"PATH": f"{programs()}:{os.defpath}"}
        self.entrypoint = self.user = None

    def build(self, dockerfile, context):
        """A second Dockerfile builds on the first."""
        for instruction, rest in re.findall(
            r"^([A-Z]+) (.*)", dockerfile.read_text().replace("\\\n", ""), re.M
        ):
            rest = rest.replace("/opt/", f"{self.root}/opt/")
            if instruction == "WORKDIR":
                self.workdir = self.root / rest.lstrip("/")
                self.workdir.mkdir()
            elif instruction == "COPY" and not rest.startswith("--from="):
                *sources, target = rest.split()
                for source in sources:
                    copy = shutil.copytree if (context / source).is_dir() else shutil.copy
                    copy(context / source, self.workdir / target)
            elif instruction == "RUN" and rest.startswith(_REPEATED):
                path = f"{self.environment['PATH']}:{Path(sys.executable).parent}"
                environment = os.environ | {"PATH": path, "UV_PYTHON": sys.executable}
                run("sh", "-c", rest, cwd=self.workdir, env=environment)
            elif instruction == "ENV":
                pairs = rest.replace("$PATH", self.environment["PATH"]).split()
                self.environment |= dict(pair.split("=", 1) for pair in pairs)
            elif instruction == "ENTRYPOINT":
                self.entrypoint = json.loads(rest)
            elif instruction == "USER":
                self.user = rest
