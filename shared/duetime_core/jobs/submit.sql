-- name: insert_jobs
-- Returns the time, and the jobs whose key was already taken.
-- With `claim`, jobs that can start at once are stored as claimed, which saves an index entry now and a rewrite later.
-- It then also returns the others, as `unclaimed`. Short-lived jobs are among those, as executors must be told of them.
-- Jobs that differ in nothing else come as one of `jobs`, with their `ids` and `payloads`. That is far less to send
-- and to read. Otherwise those two are empty. Both are text, which the driver sends faster than an array: ids are 32
-- digits and a comma, and payloads are joined by a character that JSON cannot contain.
-- A big batch's due jobs are parked at once if a limit covers them, since a flood comes faster than the parker works.
-- A few are left to the parker, which wakes the admitter for them.
WITH requested AS (
    SELECT r.*, false AS admitted, coalesce(r.at, now()) + r.delay AS due_at,
           CASE WHEN r.digest IS NOT NULL THEN duetime.options_digest(r) END AS options,
           CASE WHEN r.debounce IS NOT NULL THEN 'debounce' WHEN r.sequence IS NOT NULL THEN 'sequence'
                WHEN greatest(cardinality(:jobs::duetime.new_job[]), (octet_length(:ids::text) + 1) / 33) >= 100
                     AND r.type IN (@limited_types)
                     AND coalesce(r.at, now()) + r.delay <= now() THEN 'limit' END AS reason
    FROM unnest(:jobs::duetime.new_job[]) AS r
), keyed AS (
    INSERT INTO duetime.keys (digest, job_id, options)
    SELECT digest, id, options FROM requested WHERE digest IS NOT NULL ORDER BY digest, id
    ON CONFLICT DO NOTHING
    RETURNING job_id
), refused AS (
    SELECT id FROM requested WHERE digest IS NOT NULL AND id NOT IN (SELECT job_id FROM keyed)
), inserted AS (
    INSERT INTO duetime.jobs (id, payload, scheduled_for, expires_at, @asked_but_payload, sequence_place, @timing_columns)
    SELECT coalesce(own_id, id), coalesce(own_payload, payload),
           due_at, due_at + expires_after * interval '1s', @asked_but_payload,
           CASE WHEN sequence IS NOT NULL THEN nextval('duetime.sequence_places') END,
           CASE WHEN reason IS NULL THEN due_at ELSE duetime.parked_run_at() END,
           CASE WHEN reason IS NOT NULL THEN due_at END, reason,
           reason IS NOT NULL
           OR :claim AND due_at <= now() AND (expires_after < 3) IS NOT TRUE AND (@hold_reason) IS NULL
    FROM requested AS j
    LEFT JOIN LATERAL (
        SELECT unnest(string_to_array(:ids, ','))::uuid AS own_id, unnest(string_to_array(:payloads, chr(1))) AS own_payload
        WHERE :ids <> '' AND j.digest IS NULL
    ) AS alike ON true
    WHERE id NOT IN (SELECT id FROM refused)
    RETURNING id, claimed AND parked_for IS NULL AS claimed
), covered AS (
    -- A conflict here fails the statement, which is how a repeated request is noticed.
    INSERT INTO duetime.auto_keys (digest, job_ids)
    SELECT * FROM unnest(:auto_keys::bytea[], :auto_key_jobs::bytea[]) ORDER BY 1
), joined_sequences AS (
    INSERT INTO duetime.sequence_wakeups (key, job_id)
    SELECT DISTINCT ON (1) @job_sequence, id FROM requested WHERE reason = 'sequence'
)
SELECT now(), ARRAY(SELECT id FROM refused) AS refused,
       ARRAY(SELECT id FROM inserted WHERE :claim AND NOT claimed) AS unclaimed
-- A key may be held by an application's open transaction. The others in the batch must not wait for that.
WHERE duetime.require_shards(:shards) AND set_config('lock_timeout', :patience, true) IS NOT NULL;

-- name: move_to_back_of_sequences
-- In the given order.
UPDATE duetime.jobs AS j SET sequence_place = moved.place
FROM (SELECT id, nextval('duetime.sequence_places') AS place FROM unnest(:ids::uuid[]) AS id) AS moved
WHERE j.id = ANY (ARRAY[moved.id]);

-- name: read_key_holders
SELECT r.id, holder.* FROM unnest(:jobs::duetime.new_job[]) AS r, duetime.key_holder(r) AS holder;

-- name: release_keys
-- A key is affected only if the given job still holds it.
DELETE FROM duetime.keys AS k USING unnest(:digests::bytea[], :job_ids::uuid[]) AS r (digest, job_id)
WHERE k.digest = ANY (ARRAY[r.digest]) AND (k.job_id = r.job_id) IS TRUE;
