-- name: read_chores
-- Each column says whether one of a dispatcher's loops may have work, by the first entry of the index that the loop
-- reads. `:after` is a bookmark. The ORDER BY keeps the planner to that index, and EXISTS would drop it.
SELECT
    (SELECT run_at FROM duetime.jobs AS j
     WHERE NOT claimed AND run_at >= :claims_after AND run_at <= now() + :horizon::interval AND token IS NULL
       AND :shards::bigint <> 0 AND (:shards::bigint >> duetime.shard_of(id)) & 1 = 1 AND (@hold_reason) IS NULL
     ORDER BY run_at LIMIT 1) AS claims,
    coalesce(
        (SELECT true FROM duetime.schedule_progress WHERE wake_at >= :after AND wake_at <= now() ORDER BY wake_at LIMIT 1),
        (SELECT true FROM duetime.wakeups WHERE ended_at >= :after ORDER BY ended_at LIMIT 1)
    ) AS ticks,
    (SELECT true FROM duetime.backfills WHERE wake_at <= now() ORDER BY wake_at LIMIT 1) AS backfills,
    coalesce(
        (SELECT true FROM duetime.sequence_wakeups WHERE at >= :after ORDER BY at LIMIT 1),
        (SELECT true FROM duetime.jobs WHERE parked_for = 'sequence' AND sequence_place IS NULL AND parked_due <= now()
         ORDER BY parked_due LIMIT 1)
    ) AS sequences,
    (SELECT true FROM @debounced_and_parked_for = 'debounce' AND @job_sequence > '' ORDER BY @job_sequence LIMIT 1) AS merges,
    (SELECT true FROM @debounced_and_parked_for = 'sequence' AND @job_sequence > '' ORDER BY @job_sequence LIMIT 1) AS successors,
    (SELECT true FROM duetime.batch_changes WHERE at >= :after ORDER BY at LIMIT 1) AS batch_changes,
    (SELECT true FROM (@read_cancelling_batches LIMIT 1) AS batch) AS cancelled_batches,
    coalesce(
        (SELECT true FROM (@read_rules_version) AS rules WHERE version IS NOT NULL),
        (SELECT true FROM duetime.jobs WHERE parked_for = 'limit' AND type > '' ORDER BY type LIMIT 1),
        (SELECT true FROM duetime.jobs WHERE parked_for = 'group' AND @job_tenant > '' ORDER BY @job_tenant LIMIT 1)
    ) AS rules,
    -- In a spike this steps over the jobs that have ended.
    CASE WHEN :with_types::boolean THEN coalesce(
        (SELECT true FROM (@first_unhandled_kind AND queue || '.' || urgency > '' ORDER BY 1, 2 LIMIT 1) AS job),
        (SELECT true FROM duetime.lanes AS lane, LATERAL (
            SELECT FROM duetime.jobs
            WHERE queue = lane.queue AND urgency = lane.urgency AND run_at >= :after::timestamptz - interval '1s'
              AND run_at <= now() - interval '1s' AND token IS NULL
            ORDER BY run_at LIMIT 1
         ) AS overdue LIMIT 1)
    ) END AS types;
