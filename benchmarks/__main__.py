from benchmarks.harness.command import command
from benchmarks.speed import SUITE

command(SUITE)(prog_name="python -m benchmarks")
