-- name: lock_waking_schedules
-- A schedule that its shard's holder has left for a second is anyone's, so none waits for a handover.
SELECT wake_at, id FROM duetime.schedule_progress
WHERE (wake_at, id) > (:after_at, :after_id) AND wake_at <= now()
  AND ((:shards::bigint >> duetime.shard_of(id)) & 1 = 1 OR wake_at < now() - interval '1s') IS TRUE
ORDER BY wake_at, id LIMIT :limit
FOR UPDATE SKIP LOCKED;

-- name: lock_schedules
SELECT id FROM duetime.schedule_progress WHERE id = ANY (:ids::uuid[]) ORDER BY id FOR UPDATE;

-- name: withdraw_jobs
WITH withdrawn AS (
    DELETE FROM duetime.jobs AS j USING duetime.schedule_progress AS p
    WHERE p.id = ANY (:ids::uuid[]) AND j.schedule_id = ANY (ARRAY[p.id])
      AND (j.scheduled_for = p.last_slot AND j.first_started_at IS NULL
           AND coalesce(j.parked_due, j.run_at) > clock_timestamp() AND j.edited IS NULL) IS TRUE
    RETURNING j.schedule_id, j.scheduled_for
)
UPDATE duetime.schedule_progress AS p SET next_slot = w.scheduled_for, last_slot = NULL
FROM withdrawn AS w WHERE p.id = ANY (ARRAY[w.schedule_id]);

-- name: send_to_back
UPDATE duetime.schedule_progress SET wake_at = now() WHERE id = :id AND (wake_at < now()) IS TRUE;

-- name: is_live_run
-- A backfill's jobs belong to the schedule, but have no bearing on its slots, its turns or its health.
(backfill_id IS NULL) IS TRUE

-- name: only_retrying
-- A snooze or a hand-back is no failure, nor is a crash that another job may have caused. A job that was edited or
-- replayed since it failed is owed a start. The head of a sequence keeps its attempts, as its death would block that.
(token IS NULL AND sequence IS NULL AND attempt > 0 AND edited_fence IS DISTINCT FROM fence AND (
    attempts[cardinality(attempts)] ->> 'outcome' IN ('failed', 'timed_out')
    OR attempts[cardinality(attempts)] ->> 'outcome' = 'crashed' AND attempts[cardinality(attempts)] ? 'culprit'
)) IS TRUE

-- name: end_retries
-- Answers the jobs that died, and with a null `id` the schedules that have no unfinished run left.
-- A job that is locked or has just started is not ended.
WITH ending AS (
    SELECT ARRAY[id] AS ids, fence, token, 'dead' AS status, NULL::text AS result,
           concat_ws(E'\n\n', error, 'It was not tried again, because the next slot of its schedule came.') AS error,
           NULL::jsonb[] AS attempts
    FROM duetime.jobs WHERE schedule_id = ANY (:ids::uuid[]) AND @is_live_run AND @only_retrying
    FOR UPDATE SKIP LOCKED
), @end_jobs
SELECT schedule_id, id, queue, type, error FROM ended
UNION ALL
SELECT s.id, NULL, NULL, NULL, NULL FROM unnest(:ids::uuid[]) AS s (id)
WHERE NOT EXISTS (
    SELECT FROM duetime.jobs
    WHERE schedule_id = ANY (ARRAY[s.id]) AND parked_for IS DISTINCT FROM 'schedule' AND @is_live_run
      AND id NOT IN (SELECT id FROM ended)
);

-- name: read_states
-- The fields of Progress, brought up to date with the schedule's jobs; of Timing; of Unfinished; and of Parked.
-- One snapshot covers the live table and history, so a job that is moving between them is seen once.
-- Mostly a schedule has no unfinished job. `OFFSET 0` keeps the test for that ahead of the work that it saves.
SELECT p.id, p.next_slot, p.watched_from, p.last_slot, p.wake_at, p.silent_at,
       greatest(p.last_start_at, jobs.started_at, ended.started_at) AS last_start_at,
       greatest(p.last_finish_at, ended.finished_at) AS last_finish_at,
       greatest(p.last_success_at, ended.succeeded_at) AS last_success_at, jobs.ids[cardinality(jobs.ids)] AS open_from,
       p.paused_at, p.pauses, p.skipping_from, p.skipping_for, p.triggered, p.error,
       (cardinality(jobs.ids) = 1) IS TRUE AS one_open,
       s.spec, s.time_zone, s.on_gap, s.on_repeat, s.start_at, s.end_at, s.misfire, s.misfire_grace, s.overlap,
       s.spread, s.alert_after,
       jobs.ids[1] AS newest, jobs.made_at, jobs.unstarted, jobs.ahead, jobs.expired, jobs.failed_at,
       jobs.parked_due_at, jobs.parked_next, jobs.parked_ahead, jobs.parked_replay_due_at, jobs.parked_next_replay,
       now(), s.expires_after, octet_length(s.payload) + coalesce(octet_length(s."then"), 0) AS payload_bytes
FROM duetime.schedule_progress AS p
CROSS JOIN LATERAL (SELECT * FROM duetime.schedules WHERE id = p.id OFFSET 0) AS s
CROSS JOIN LATERAL (
    SELECT max(first_started_at) AS started_at,
           max(finished_at) FILTER (WHERE first_started_at IS NOT NULL) AS finished_at,
           max(finished_at) FILTER (WHERE status = 'done') AS succeeded_at
    FROM (@unseen_runs) AS unseen
) AS ended
LEFT JOIN LATERAL (
    SELECT * FROM (SELECT * FROM (@unfinished_jobs) AS unfinished, (@parked_jobs) AS parked OFFSET 0) AS summed
    WHERE EXISTS (SELECT FROM duetime.jobs WHERE schedule_id = p.id) OFFSET 0
) AS jobs ON true
WHERE p.id = ANY (:ids::uuid[]);

-- name: unfinished_jobs
SELECT array_agg(id) AS ids, max(created_at) AS made_at, bool_or(first_started_at IS NULL) AS unstarted,
       min(coalesce(parked_due, run_at)) FILTER (WHERE fence = 0 AND coalesce(parked_due, run_at) > now()) AS ahead,
       bool_or(first_started_at IS NULL AND expires_at <= now()) IS TRUE AS expired,
       max(first_started_at) AS started_at,
       CASE WHEN bool_and(@only_retrying)
            THEN max((attempts[cardinality(attempts)] ->> 'finished_at')::timestamptz) END AS failed_at
FROM (
    SELECT * FROM duetime.jobs WHERE schedule_id = ANY (ARRAY[p.id]) AND parked_for IS DISTINCT FROM 'schedule'
      AND @is_live_run
    ORDER BY schedule_id DESC, id DESC LIMIT 100
) AS newest

-- name: parked_jobs
SELECT min(parked_due) AS parked_due_at,
       (array_agg(id ORDER BY id) FILTER (WHERE parked_due <= now()))[1] AS parked_next,
       min(parked_due) FILTER (WHERE first_started_at IS NULL) AS parked_ahead,
       min(parked_due) FILTER (WHERE first_started_at IS NOT NULL) AS parked_replay_due_at,
       (array_agg(id ORDER BY id) FILTER (WHERE first_started_at IS NOT NULL AND parked_due <= now()))[1]
           AS parked_next_replay
FROM duetime.jobs WHERE schedule_id = ANY (ARRAY[p.id]) AND parked_for = 'schedule'

-- name: progress_columns
next_slot, watched_from, last_slot, wake_at, silent_at, last_start_at, last_finish_at, last_success_at, open_from,
paused_at, pauses, skipping_from, skipping_for, triggered, error, one_open

-- name: save_ticks
-- Jobs and progress come as an array for each field, which Postgres reads much faster than JSON.
-- Jobs in the shards `claim_in` are stored as claimed, which saves an index entry now and a rewrite later.
WITH made AS (
    INSERT INTO duetime.jobs (id, schedule_id, scheduled_for, expires_at, awaited, owner, @work_columns,
                              @timing_columns)
    SELECT n.id, n.schedule_id, n.scheduled_for, least(n.expires_at, due_at + j.expires_after * interval '1s'),
           n.id = ANY (:awaited::uuid[]), j.owner, @work_columns{j.#},
           @timing_of_new_job OR (:claim_in::bigint >> duetime.shard_of(n.id)) & 1 = 1 AND (@hold_reason) IS NULL
    FROM (
        SELECT unnest(:job_id::uuid[]) AS id, unnest(:job_schedule_id::uuid[]) AS schedule_id,
               unnest(:job_scheduled_for::timestamptz[]) AS scheduled_for, unnest(:job_run_at::timestamptz[]) AS due_at,
               unnest(:job_expires_at::timestamptz[]) AS expires_at
    ) AS n, LATERAL (SELECT *, false AS admitted FROM duetime.schedules WHERE id = n.schedule_id OFFSET 0) AS j
    -- Edits can lead back to a slot whose job was made ahead and then cancelled. Only then is history read.
    WHERE j.updated_at = j.created_at OR j.updated_at < n.scheduled_for - interval '25m'
       OR NOT EXISTS (SELECT FROM duetime.all_jobs WHERE id = ANY (ARRAY[n.id]))
    ON CONFLICT DO NOTHING
    RETURNING id, queue, urgency, run_at, traceparent, claimed AND parked_for IS NULL AS claimed
), skipped AS (
    INSERT INTO duetime.skips AS k (schedule_id, first_slot, last_slot, count, reason)
    SELECT schedule_id, first_slot, last_slot, count, reason FROM json_populate_recordset(NULL::duetime.skips, :skips)
    ON CONFLICT (schedule_id, first_slot)
    DO UPDATE SET last_slot = excluded.last_slot, count = k.count + excluded.count, recorded_at = now()
), marked AS (
    UPDATE duetime.jobs SET awaited = true
    WHERE id = ANY (ARRAY(SELECT id FROM duetime.jobs WHERE id = ANY (:awaited) FOR UPDATE SKIP LOCKED))
    RETURNING id
), missed AS (
    -- The job has just ended, or is ending, and left no word.
    INSERT INTO duetime.wakeups (job_id, schedule_id)
    SELECT * FROM unnest(:awaited, :awaiting::uuid[]) AS a (job_id, schedule_id)
    WHERE job_id NOT IN (SELECT id FROM marked UNION ALL SELECT id FROM made)
    ON CONFLICT DO NOTHING
), progress AS NOT MATERIALIZED (
    SELECT unnest(:id::uuid[]) AS id, unnest(:is_new::boolean[]) AS is_new,
           unnest(:next_slot::timestamptz[]) AS next_slot, unnest(:watched_from::timestamptz[]) AS watched_from,
           unnest(:last_slot::timestamptz[]) AS last_slot, unnest(:wake_at::timestamptz[]) AS wake_at,
           unnest(:silent_at::timestamptz[]) AS silent_at, unnest(:last_start_at::timestamptz[]) AS last_start_at,
           unnest(:last_finish_at::timestamptz[]) AS last_finish_at,
           unnest(:last_success_at::timestamptz[]) AS last_success_at, unnest(:open_from::uuid[]) AS open_from,
           unnest(:paused_at::timestamptz[]) AS paused_at, unnest(:pauses::text[])::timestamptz[] AS pauses,
           unnest(:skipping_from::timestamptz[]) AS skipping_from, unnest(:skipping_for::text[]) AS skipping_for,
           unnest(:triggered::boolean[]) AS triggered, unnest(:error::text[]) AS error,
           unnest(:one_open::boolean[]) AS one_open
), begun AS (
    INSERT INTO duetime.schedule_progress (id, @progress_columns)
    SELECT id, @progress_columns FROM progress WHERE is_new AND true = ANY (:is_new)
), advanced AS (
    UPDATE duetime.schedule_progress AS p SET (@progress_columns) = (
        n.next_slot, n.watched_from, n.last_slot, n.wake_at, n.silent_at, n.last_start_at, n.last_finish_at,
        n.last_success_at, n.open_from, n.paused_at, n.pauses, n.skipping_from, n.skipping_for, n.triggered, n.error,
        n.one_open
    )
    FROM progress AS n WHERE p.id = ANY (ARRAY[n.id]) AND NOT n.is_new
)
SELECT @claim_columns, claimed FROM made;

-- name: deliver_wakeups
-- Word for a schedule that is locked stays for the next pass.
WITH oldest AS (
    SELECT ctid, schedule_id FROM duetime.wakeups WHERE ended_at >= :after ORDER BY ended_at LIMIT :limit
    FOR UPDATE SKIP LOCKED
), woken AS (
    UPDATE duetime.schedule_progress SET wake_at = least(wake_at, now())
    WHERE id = ANY (ARRAY(
        SELECT id FROM duetime.schedule_progress WHERE id = ANY (ARRAY(SELECT schedule_id FROM oldest))
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING id
), delivered AS (
    DELETE FROM duetime.wakeups
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM oldest
        WHERE schedule_id IN (SELECT id FROM woken)
           OR NOT EXISTS (SELECT FROM duetime.schedule_progress WHERE id = ANY (ARRAY[schedule_id]))
    ))
    RETURNING ended_at
)
SELECT count(*), max(ended_at) AS latest FROM delivered;
