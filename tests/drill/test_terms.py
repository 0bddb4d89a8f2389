"""The judge owes nothing to the product, and has no check that cannot fail."""

import subprocess
import sys

from tests.drill import (
    terms,
    test_backfills,
    test_checker,
    test_counting,
    test_debouncing,
    test_following,
    test_harm,
    test_limits,
)
from tests.drill.faults import CATALOGUE
from tests.drill.findings import COLUMNS
from tests.drill.nodes import ROOT


def test_judging_imports_nothing_from_the_product():
    program = "import sys, tests.drill.report; print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()

    assert "tests.drill.checker" in modules
    assert [name for name in modules if name.startswith("duetime")] == []


def test_some_history_gives_each_kind_of_finding():
    modules = (
        test_backfills,
        test_checker,
        test_counting,
        test_debouncing,
        test_following,
        test_harm,
        test_limits,
    )
    histories = [each for tests in modules for each in tests.HISTORIES.values()]

    assert {kind for _, found in histories for kind in found} == set().union(*COLUMNS.values())


def test_the_terms_name_only_faults_that_exist():
    assert CATALOGUE.keys() >= terms.OUTAGES | terms.LOSE_EXECUTORS | terms.LOSE_LEASES
