"""The smallest app. `make dev` runs it, and this gives it a job:

curl localhost:8700/jobs -H 'Content-Type: application/json' -d '{"type": "greet", "payload": "world"}'
"""

from duetime import App, Job

app = App()


@app.handler("greet")
async def greet(job: Job[str]) -> str:
    print(f"Hello, {job.payload}!", flush=True)
    return f"Greeted {job.payload} on attempt {job.attempt}."
