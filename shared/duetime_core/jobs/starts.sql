-- name: startable
j.token IS NULL AND (j.expires_at IS NULL OR j.expires_at > now()) IS TRUE
AND NOT EXISTS (SELECT FROM duetime.queues WHERE name = :queue AND paused) AND (@hold_reason) IS NULL
AND (:types::text[] IS NULL OR j.type = ANY (:types)) IS TRUE

-- name: take_lease
-- A start may see an unparking that began after it did. It must not be recorded as earlier than that.
UPDATE duetime.jobs AS j
SET token = :token, fence = fence + 1, attempt = attempt + 1, executor = :executor,
    started_at = greatest(now(), due_from), first_started_at = coalesce(first_started_at, greatest(now(), due_from))

-- name: started_columns
-- Times are in seconds, as the driver takes longer over a timestamp than over all the other columns together.
-- A null costs least, so `first_due` and `could_start_at` are null where they equal `due`.
-- Even a null costs 0.2% of a short job, so what few jobs have is in the one column `extras`. See `Extras`.
-- The runner reads the columns up to `suspect` by position.
j.id, j.fence, j.attempt, j.key, date_part('epoch', nullif(j.scheduled_for, j.run_at)) AS first_due,
j.schedule_id, j.traceparent, j.max_attempts, j."group", j.timeout,
CASE WHEN num_nonnulls(j.batch, j."then", j.sequence, j.previous_result, j.backfill_id) > 0 OR j.fence > 1 THEN ROW(
    j.batch::text, j.previous_result,
    CASE WHEN j.fence > 1 THEN duetime.checkpoint_of(j.id, j.type, j.payload) END,
    CASE WHEN j.backfill_id IS NOT NULL THEN date_part('epoch', j.created_at) END,
    num_nonnulls(j.batch, j."then", j.sequence) = 0
) END AS extras,
j.type, j.owner, date_part('epoch', j.run_at) AS due,
date_part('epoch', nullif(@could_start_at, j.run_at)) AS could_start_at, @is_suspect AS suspect,
j.payload, j.backoff_initial, j.backoff_max

-- name: record_lease
INSERT INTO duetime.leases (token, executor, renewed_at, expires_at, job_ids)
SELECT :token, :executor, now(), now() + :lease * interval '1s', array_agg(id) FROM started HAVING count(*) > 0

-- name: start_hinted
-- Waiting for one locked row would hold up every lane of the executor. Going by `ctid` saves a second pass through
-- the index. It misses a row that changed during this statement, and the pull starts that job too.
WITH started AS (
    @take_lease
    WHERE j.ctid = ANY (ARRAY(
        SELECT ctid FROM duetime.jobs AS j
        WHERE j.id = ANY (:ids::uuid[])
          AND (j.run_at <= now() AND j.queue = :queue AND j.urgency = :urgency) IS TRUE AND @startable
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING @started_columns
), leased AS (@record_lease)
SELECT * FROM started;

-- name: start_overdue
WITH started AS (
    @take_lease
    WHERE j.id = ANY (ARRAY(
        SELECT id FROM duetime.jobs AS j
        WHERE queue = :queue AND urgency = :urgency
          AND (run_at, id) > (:after_at, :after_id) AND run_at <= least(now(), :until) AND @startable
        ORDER BY run_at, id
        LIMIT :limit
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING @started_columns
), leased AS (@record_lease)
SELECT * FROM started ORDER BY due, id;

-- name: settle_start
-- Waits for a start with this token that is still under way. One that has yet to arrive fails on this row.
INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids)
VALUES (:token, now(), now() + :lease * interval '1s', '{}')
ON CONFLICT (token) DO UPDATE SET renewed_at = excluded.renewed_at, expires_at = excluded.expires_at
RETURNING job_ids;

-- name: read_started
SELECT @started_columns FROM duetime.jobs AS j WHERE j.id = ANY (:ids::uuid[]) AND j.token = :token;

-- name: sift_hinted
SELECT uuid_send(j.id) AS id_bytes FROM duetime.jobs AS j
WHERE j.id = ANY (:ids::uuid[])
  AND (j.run_at <= now() AND j.queue = :queue AND j.urgency = :urgency) IS TRUE AND @startable;

-- name: read_next_due
SELECT run_at FROM duetime.jobs
WHERE queue = :queue AND urgency = :urgency AND run_at > :after
ORDER BY run_at
LIMIT 1;

-- name: heartbeat
WITH renewed AS (
    UPDATE duetime.leases SET renewed_at = now(), expires_at = now() + :lease * interval '1s'
    WHERE token = ANY (:renew::bigint[])
    RETURNING token
), dropped AS (
    DELETE FROM duetime.leases WHERE token = ANY (:drop::bigint[])
)
SELECT ARRAY(SELECT token FROM renewed) AS renewed,
       ARRAY(SELECT id FROM duetime.jobs WHERE interrupted AND executor = :executor) AS interrupted;

-- name: first_short_lived
-- When to pull for the first short-lived job of `lane.name` that is due after `lane.after`. Its hint keeps a head
-- start of a quarter of the job's life, and 50 ms at most. A job that was due over 3 s ago has expired.
SELECT run_at + least((expires_at - run_at) / 4, interval '50ms') AS pull_at FROM duetime.jobs
WHERE expires_at - run_at < interval '3s' AND queue || '.' || urgency = lane.name
  AND run_at > greatest(lane.after, now() - interval '3s') AND run_at <= now() + interval '2s'
  AND (token IS NULL AND expires_at > now()) IS TRUE
ORDER BY run_at
LIMIT 1

-- name: read_next_short_lived
SELECT pull_at FROM (SELECT :lane::text AS name, :after::timestamptz AS after) AS lane,
                    LATERAL (@first_short_lived) AS job;
