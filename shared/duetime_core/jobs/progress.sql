-- name: work_digest
duetime.work_digest(j.type, j.payload)

-- name: checkpoint_size
-- Part of `pick_jobs`, so that a page of jobs keeps to its size.
coalesce(CASE WHEN matches THEN (
    SELECT max(octet_length(checkpoint)) FROM duetime.job_progress WHERE job_id = numbered.id
) END, 0)

-- name: progress_of_job
-- Of the job `j`. The digest is computed only if there is a row to compare it with.
SELECT checkpoint, CASE WHEN reported_at IS NOT NULL THEN json_build_object(
    'done', done, 'total', total, 'message', message, 'reported_at', reported_at
) END AS progress
FROM duetime.job_progress WHERE job_id = ANY (ARRAY[j.id]) AND (work_digest = @work_digest) IS TRUE

-- name: save_progress
-- The job may have ended by now, and its last report still counts.
INSERT INTO duetime.job_progress (job_id, work_digest, reported_at, done, total, message)
SELECT r.id, j.digest, now(), r.done, r.total, r.message
FROM unnest(:ids::uuid[], :fences::integer[], :dones::float8[], :totals::float8[], :messages::text[])
         AS r (id, fence, done, total, message),
     LATERAL (SELECT fence, @work_digest AS digest FROM duetime.all_jobs AS j WHERE id = r.id LIMIT 1) AS j
WHERE j.fence = r.fence
ON CONFLICT (job_id, work_digest) DO UPDATE
SET reported_at = excluded.reported_at, done = excluded.done, total = excluded.total, message = excluded.message;

-- name: save_checkpoints
-- The lock keeps the job from being taken back until this commits, so the next attempt sees what was confirmed.
-- Waiting for a lock would hold up the other jobs' checkpoints. A write that timed out may still arrive after a
-- later one, which is why each has its order.
WITH sent AS (
    SELECT * FROM unnest(:ids::uuid[], :fences::integer[], :tokens::bigint[], :serials::bigint[], :values::text[])
        AS c (id, fence, token, serial, value)
), locked AS MATERIALIZED (
    SELECT c.*, j.digest FROM sent AS c, LATERAL (
        SELECT @work_digest AS digest FROM duetime.jobs AS j
        WHERE id = c.id AND fence = c.fence AND token = c.token FOR SHARE SKIP LOCKED
    ) AS j
), saved AS (
    INSERT INTO duetime.job_progress AS p (job_id, work_digest, checkpoint, checkpoint_order)
    SELECT id, digest, value, ARRAY[fence, serial] FROM locked
    ON CONFLICT (job_id, work_digest) DO UPDATE
    SET checkpoint = excluded.checkpoint, checkpoint_order = excluded.checkpoint_order
    WHERE (p.checkpoint_order > excluded.checkpoint_order) IS NOT TRUE
)
SELECT serial, CASE
    WHEN serial IN (SELECT serial FROM locked) THEN 'stored'
    WHEN EXISTS (SELECT FROM duetime.jobs WHERE id = c.id AND fence = c.fence AND token = c.token) THEN 'locked'
    ELSE 'stale'
END AS answer
FROM sent AS c;

-- name: read_completed
SELECT id FROM duetime.jobs WHERE id = ANY (:ids::uuid[]) AND (completion IS NOT NULL) IS TRUE;
