"""Gives each process a number of its own. The kernel's ids come round again within a long drill."""

import bisect
from collections import defaultdict

from msgspec.structs import replace

from tests.drill.records import Began, CutOff, Ended, Exited, Frozen

_WHEN = {Began: "at", Ended: "at", Exited: "at", Frozen: "since", CutOff: "since"}
_NOT_REUSED_FOR = 60
_LIFE = 10**7
"""Above any id, so that the last digits are still the kernel's."""


def tell_apart(by_kind):
    """Renumbers, in these lists of records, each process whose id an earlier one had."""
    exits = defaultdict(list)
    for life in sorted(by_kind[Exited], key=lambda life: life.at):
        exits[life.pid].append(life.at + _NOT_REUSED_FOR)

    for kind, when in _WHEN.items():
        for field in ("pid", "rival") if kind is Began else ("pid",):
            for index, entry in enumerate(by_kind[kind]):
                pid = getattr(entry, field)
                if earlier := bisect.bisect(exits.get(pid, ()), getattr(entry, when)):
                    by_kind[kind][index] = replace(entry, **{field: pid + earlier * _LIFE})
