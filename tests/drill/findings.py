"""What the checker can find, under the headings of the report's columns."""

from typing import NamedTuple

BREACH_COLUMNS = {
    **{kind: [kind] for kind in ("lost", "doubled", "early", "overlapping", "stale", "slot", "after cancel")},
    "not stopped": ["not stopped"],
    "harmed": ["attempt spent", "disturbed", "worker crashed"],
    "over limit": ["over concurrency", "over group concurrency", "over rate", "over group rate"],
    "leaked": ["leaked"],
    "miscounted": ["miscounted"],
    "order": ["out of order", "two in a sequence"],
    "let through": ["let through"],
    "debounce": ["last submit lost", "old payload"],
    "successor": ["no successor", "early successor", "misinformed"],
    "backfill": ["backfill slot", "backfill concurrency", "backfill order"],
}
COLUMNS = BREACH_COLUMNS | {kind: [kind] for kind in ("on waking", "bunched", "repeated", "neighbours")}
BREACHES = {kind for kinds in BREACH_COLUMNS.values() for kind in kinds}


class Finding(NamedTuple):
    kind: str
    at: float
    detail: str
