-- name: insert_jobs
-- Answers the time, and the jobs whose key was taken.
WITH requested AS (
    SELECT r.*, coalesce(r.at, now()) + r.delay AS run_at
    FROM unnest(:jobs::duetime.new_job[]) AS r
), keyed AS (
    INSERT INTO duetime.keys (digest, job_id, fingerprint)
    SELECT digest, id, fingerprint FROM requested WHERE digest IS NOT NULL ORDER BY digest, id
    ON CONFLICT DO NOTHING
    RETURNING job_id
), refused AS (
    SELECT id FROM requested WHERE digest IS NOT NULL AND id NOT IN (SELECT job_id FROM keyed)
), inserted AS (
    INSERT INTO duetime.jobs (id, run_at, scheduled_for, expires_at, owner, traceparent, key, type, payload, queue,
                              urgency, timeout, max_attempts, backoff_initial, backoff_max, expires_after)
    SELECT id, run_at, run_at, run_at + expires_after * interval '1s', owner, traceparent, key, type, payload, queue,
           urgency, timeout, max_attempts, backoff_initial, backoff_max, expires_after
    FROM requested
    WHERE id NOT IN (SELECT id FROM refused)
)
SELECT now(), ARRAY(SELECT id FROM refused)
-- A key may be held by an application's open transaction. The others in the batch must not wait for that.
WHERE duetime.require_shards(:shards) AND set_config('lock_timeout', :patience, true) IS NOT NULL;

-- name: read_keys
SELECT digest, job_id, fingerprint FROM duetime.keys WHERE digest = ANY (:digests::bytea[]);
