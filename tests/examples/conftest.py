import pytest

from tests.support.served import serving


@pytest.fixture(scope="package")
def installation(postgres, migrated_template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with serving(postgres, migrated_template(), folder, dispatcher=True) as served:
        yield served


@pytest.fixture
def served(installation):
    """An API and a dispatcher. A test starts its own executors, and leaves nothing behind."""
    yield installation
    for executor in installation.alive("executor"):
        executor.kill()
    for schedule in installation.client.schedules():
        installation.client.delete_schedule(schedule.id)
    installation.client.cancel_many(status="waiting")
