from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from duetime._wire import ids
from duetime_core.hints import messages
from duetime_core.jobs.outcomes import storable
from duetime_core.jobs.retries import backoff

NOW = datetime(2027, 1, 1, 12, 0, 0, 123456, tzinfo=UTC)
seeded = settings(derandomize=True, max_examples=300, deadline=None)


def test_ids_are_version_7_rise_with_time_and_carry_their_shard():
    shards = [63, 0, 17] * 100
    made = ids.new_ids(NOW, shards) + ids.new_ids(NOW + timedelta(microseconds=1), shards)

    assert made == sorted(set(made))
    assert [ids.shard_of(id) for id in made] == shards * 2
    assert {id.version for id in made} == {7}
    assert ids.time_of(made[0]) == NOW


def test_a_slots_id_depends_on_the_schedule_and_the_slot_alone():
    one, other = ids.new_ids(NOW, [9, 9])

    assert ids.slot_id(one, NOW) == ids.slot_id(one, NOW) != ids.slot_id(other, NOW)
    assert ids.slot_id(one, NOW) < ids.first_id_at(NOW + timedelta(microseconds=1))
    assert ids.shard_of(ids.slot_id(one, NOW)) == 9


def test_the_hint_format_is_fixed():
    hint = messages.encode(bytes(range(16)), 1_800_000_000.000001)

    assert hint.hex() == "01" + "000102030405060708090a0b0c0d0e0f" + "0006651728988001"
    assert hint[messages.SHARD_BYTE] == 15


@seeded
@given(st.none() | st.binary(max_size=40) | st.binary(min_size=24, max_size=24).map(b"\x01".__add__))
def test_any_record_is_either_refused_or_readable_as_a_hint(record):
    read = [(len(hint[messages.ID]), type(messages.due_of(hint))) for hint in messages.only_hints([record])]

    assert read in ([], [(16, float)])


def test_backoff_doubles_up_to_its_cap_with_jitter():
    for attempt, ceiling in [(1, 1), (2, 2), (5, 16), (13, 3600), (1_000_000, 3600)]:
        waits = {backoff(attempt, 1, 3600) for _ in range(50)}
        assert len(waits) == 50
        assert 0.75 * ceiling <= min(waits) <= max(waits) <= ceiling


@seeded
@given(st.text(st.characters() | st.sampled_from("\0\ud800\udfff")))
def test_any_error_text_can_be_stored(text):
    assert b"\0" not in storable(text).encode()
