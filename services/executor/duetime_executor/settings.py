"""The settings that only an executor reads."""

from duetime.settings import Settings


class ExecutorSettings(Settings):
    pass
