"""A bulk submit takes short cuts for jobs that differ only in their payload. They must not show."""

import httpx
import pytest

from duetime import Invalid, TooLarge

PAYLOADS = [None, "\x01", "", {"a\x01": ["\0", "grüße"]}, 10**30, "NULL", '"\\', [], 0]
STORED = """
    SELECT to_jsonb(j) - '{id,created_at,sequence_place}'::text[] FROM duetime.jobs AS j WHERE id = ANY (%s::uuid[])
    ORDER BY array_position(%s::uuid[], id)
"""


@pytest.mark.parametrize("odd", [{}, {"queue": "other"}, {"run_at": "2091-01-01T00:00:00Z"}, {"group": "g"}])
def test_they_are_stored_as_if_each_had_come_alone(served, name, odd):
    shared = {"type": name, "run_at": "2090-01-01T00:00:00Z", "expires_after": 60, "then": {"type": name}}
    jobs = [shared | {"payload": payload} for payload in PAYLOADS] + [shared]
    jobs[4] |= odd

    together = [result.id for result in served.client.submit_many(jobs)]
    alone = [served.client.submit(**job).id for job in jobs]

    assert [served.client.get(id).payload for id in together] == [*PAYLOADS, None]
    assert served.query(STORED, together, together) == served.query(STORED, alone, alone)


def test_each_has_its_own_jitter(served, name):
    results = served.client.submit_many([{"type": name, "payload": 1, "jitter": "1000h"}] * 3)

    assert len({served.client.get(result.id).run_at for result in results}) == 3


@pytest.mark.parametrize(
    ("payload", "error"), [("x" * 300_000, TooLarge), (float("nan"), Invalid)], ids=["big", "nan"]
)
def test_each_payload_is_checked(served, name, payload, error):
    with pytest.raises(error, match=r"jobs\[250\]\.payload"):
        served.client.submit_many([{"type": name, "payload": 1}] * 250 + [{"type": name, "payload": payload}])

    assert list(served.client.jobs(type=name)) == []


def test_a_payload_cannot_hold_what_parts_it_from_the_next(served):
    body = b'{"jobs": [{"type": "note", "payload": 1}, {"type": "note", "payload": "\x01"}]}'

    assert httpx.post(f"{served.url}/jobs/batch", content=body, trust_env=False).status_code == 400
