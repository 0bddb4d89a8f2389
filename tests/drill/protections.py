"""Copies of the source with one protection wholly removed, to show that the checker can fail."""

import re
import shutil
from typing import NamedTuple

from tests.drill.nodes import ROOT


class Protection(NamedTuple):
    """Each cut is a file, a pattern and its replacement. `faults` are those that it guards against.

    The checker must report each of `breaches`.
    """

    cuts: list[tuple[str, str, str]]
    faults: list[str]
    breaches: list[str]


_SQL = "shared/duetime_core"

PROTECTIONS = {
    "storing": Protection(
        [
            (
                f"{_SQL}/jobs/submit.sql",
                r"WHERE id NOT IN \(SELECT id FROM refused\)",
                r"\g<0> AND (key IS NOT NULL OR queue <> 'default')",
            )
        ],
        [],
        ["lost"],
    ),
    "due-time": Protection(
        [(f"{_SQL}/jobs/submit.sql", r" AS due_at,", r" - interval '0.5s'\g<0>")], [], ["early"]
    ),
    "cancel": Protection(
        [
            (
                f"{_SQL}/jobs/edits.py",
                r"await cancel_all\(database, \[id\], job\.status\)",
                r"if job.queue == 'default': return structs.replace(job, status='cancelled')\n            \g<0>",
            )
        ],
        [],
        ["after cancel"],
    ),
    "fence": Protection(
        [
            (
                f"{_SQL}/jobs/finishes.sql",
                r" AND j\.fence = e\.fence AND j\.token IS NOT DISTINCT FROM e\.token",
                "",
            ),
            (f"{_SQL}/jobs/finishes.sql", r" AND fence = o\.fence AND token = o\.token", ""),
        ],
        ["executor-link-silent"],
        ["stale or overlapping"],
    ),
    "self-stop": Protection(
        [
            ("services/executor/duetime_executor/leases/heartbeat.py", r"\nSTOP_AT = .*", "\nSTOP_AT = 1e6"),
            ("services/executor/duetime_executor/leases/heartbeat.py", r"\nEXIT_AT = .*", "\nEXIT_AT = 1e6"),
        ],
        ["executor-link-silent"],
        ["overlapping"],
    ),
    "slot-lock": Protection(
        [
            (
                f"{_SQL}/schedules/ticking.sql",
                r"(ORDER BY wake_at, id LIMIT :limit)\s+FOR UPDATE SKIP LOCKED",
                r"\1",
            ),
            (
                "shared/duetime/_wire/ids.py",
                r"_noise\(schedule_id\) << 6",
                "int.from_bytes(os.urandom(7)) << 6",
            ),
        ],
        ["postgres-frozen"],
        ["slot"],
    ),
    "interrupt": Protection(
        [(f"{_SQL}/jobs/starts.sql", r"WHERE interrupted AND executor", "WHERE false AND executor")],
        [],
        ["not stopped"],
    ),
    "blame": Protection(
        [
            (f"{_SQL}/jobs/finishes.sql", r"(o\.kind = 'shared_crash') AND j\.max_attempts = 1", r"\1"),
            (f"{_SQL}/jobs/crashes.sql", r"\(j\.attempts IS NOT NULL AND ", "(false AND "),
        ],
        ["bad-job-kills-process"],
        ["attempt spent", "disturbed"],
    ),
    "concurrency": Protection(
        [(f"{_SQL}/flow/allowance.py", r"bounds\.concurrency or UNBOUNDED", "UNBOUNDED")],
        [],
        ["over concurrency", "over group concurrency"],
    ),
    "rate": Protection(
        [(f"{_SQL}/flow/allowance.py", r"if bounds\.rate:", "if False:")],
        [],
        ["over rate", "over group rate"],
    ),
    "backfill-missing": Protection(
        [(f"{_SQL}/schedules/backfilling.py", r"statuses\.get\(slot, \(\)\)", "()")], [], ["backfill slot"]
    ),
    "backfill-concurrency": Protection(
        [(f"{_SQL}/schedules/backfilling.py", r"backfill\.concurrency - backfill\.unfinished", "1000")],
        [],
        ["backfill concurrency"],
    ),
    "permit-return": Protection(
        [(f"{_SQL}/jobs/finishes.sql", r"(SET token = NULL, claimed = false,) admitted = false,", r"\1")],
        [],
        ["leaked"],
    ),
    "completion": Protection(
        [
            (
                f"{_SQL}/db/migrations/0023_completions.sql",
                r"SET completion = NEW\.result",
                "SET completion = NULL",
            ),
            (f"{_SQL}/jobs/progress.sql", r" AND \(completion IS NOT NULL\) IS TRUE", ""),
        ],
        [],
        ["miscounted"],
    ),
    "sequence": Protection(
        [(f"{_SQL}/jobs/submit.sql", r"WHEN r\.sequence IS NOT NULL THEN 'sequence'", "")],
        [],
        ["out of order", "two in a sequence", "let through"],
    ),
    "last-payload": Protection(
        [(f"{_SQL}/flow/debounce.py", r"\(job\.id, last\.id, at\)", "(job.id, job.id, at)")],
        [],
        ["last submit lost", "old payload"],
    ),
    "batch-wait": Protection(
        [
            (f"{_SQL}/batches/finishing.py", r"if not found\[id\]\.unfinished", ""),
            (f"{_SQL}/batches/finishing.py", r"if not each\.unfinished", ""),
        ],
        [],
        ["early successor"],
    ),
    "then-once": Protection(
        [
            (
                f"{_SQL}/jobs/chains.sql",
                r"SELECT duetime\.then_id\(s\.id\)",
                "SELECT duetime.new_id(at, duetime.shard_of(s.id))",
            ),
            (f"{_SQL}/jobs/chains.sql", r'WHERE s\."then" IS NOT NULL', r", generate_series(1, 2) \g<0>"),
        ],
        [],
        ["doubled"],
    ),
    "then-result": Protection(
        [(f"{_SQL}/jobs/chains.sql", r"s\.batch, s\.result,", "s.batch, NULL,")],
        [],
        ["misinformed"],
    ),
    "then": Protection(
        [
            (
                f"{_SQL}/jobs/finishes.sql",
                r"(FROM ended WHERE status = 'done')(\) @make_next_jobs)",
                r"\1 AND false\2",
            )
        ],
        [],
        ["no successor"],
    ),
}


def without(names, folder):
    """Gives the folders to put on the import path."""
    roots = [ROOT / "shared", *(ROOT / "services").iterdir()]
    copies = [shutil.copytree(root, folder / root.relative_to(ROOT)) for root in roots if root.is_dir()]
    for file, pattern, replacement in (cut for name in names for cut in PROTECTIONS[name].cuts):
        text, count = re.subn(pattern, replacement, (folder / file).read_text())
        if count != 1:
            raise LookupError(
                f"{file} matches {pattern!r} {count} times, not once. Bring the cut up to date."
            )
        (folder / file).write_text(text)
    return copies
