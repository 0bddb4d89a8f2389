"""The payload of every job: about 100 bytes, of which `order_id` is the job's number in its run."""

PAYLOAD = b'{"order_id":%d,"customer":"cus_0123456789","action":"remind","note":"xxxxxxxxxxxxxxxxxxxxxxxx"}'
# A flaky handler fails the first attempt of each job whose number is a multiple of this.
FAILS_ONE_IN = 50


def payload(number: int) -> dict[str, object]:
    """The same, for a library that does its own encoding."""
    return {"order_id": number, "customer": "cus_0123456789", "action": "remind", "note": "x" * 24}
