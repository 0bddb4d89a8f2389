"""Every route of the API."""

from duetime_api.routes import insights, installation, jobs, schedules, submitting

OPERATIONS = [
    operation
    for module in (submitting, jobs, schedules, installation, insights)
    for operation in module.routes.operations
]
