"""The ways in which a run gives no figure."""


class RunFailed(Exception):
    """The system lost a job, repeated one, stalled or died."""


class LoadedTooLate(RunFailed):
    """Loading ran into the due instant. That is the harness's fault, so the run is made again."""
