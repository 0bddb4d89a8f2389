"""Every route of the API."""

from duetime_api.routes import installation, jobs, schedules, submitting

OPERATIONS = [
    operation
    for module in (submitting, jobs, schedules, installation)
    for operation in module.routes.operations
]
