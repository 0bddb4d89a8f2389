"""Handlers that need a package which Duetime's image does not have."""

from jinja2 import Template

from duetime import App, Job

RECEIPT = Template("<p>Thank you for order {{ order_id }}.</p>", autoescape=True)

app = App()


@app.handler("render_receipt")
def render_receipt(job: Job[dict[str, int]]) -> str:
    return RECEIPT.render(job.payload)
