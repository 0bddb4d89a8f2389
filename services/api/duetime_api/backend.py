"""What the routes work with."""

from uuid import UUID

from duetime._wire.lanes import Lane
from duetime._wire.records import JobRecord
from duetime_api.access.auth import Keys, NoKeys
from duetime_api.http.reading import Admission
from duetime_api.insights.forecaster import Forecaster
from duetime_api.insights.views import Views
from duetime_api.submitter import Submitter
from duetime_api.waiters import Waiters
from duetime_core.db.cluster import Store
from duetime_core.db.notices import Due, Notifier
from duetime_core.hints.publisher import Publisher
from duetime_core.settings import Settings


class Backend:
    def __init__(self, settings: Settings, store: Store, access: Keys | NoKeys) -> None:
        self.settings, self.store, self.access = settings, store, access
        self.admission = Admission()
        self.notifiers = {database: Notifier(database) for database in store.databases}
        self.publisher = Publisher(settings) if settings.kafka_bootstrap_servers else None
        self.submitter = Submitter(store, self.notifiers, self.publisher)
        self.waiters = Waiters(store)
        self.views = Views(store)
        self.forecaster = Forecaster(store)

    def announce(self, job: JobRecord) -> JobRecord:
        """Notifies the other services of a job that has begun to wait, so that they find it before their next
        poll.
        """
        self.notifiers[self.store.for_id(UUID(job.id))].tell(Due({Lane(job.queue, job.urgency): job.run_at}))
        return job
