from benchmarks.harness.command import command
from benchmarks.scale.suite import SUITE

command(SUITE)(prog_name="python -m benchmarks.scale")
