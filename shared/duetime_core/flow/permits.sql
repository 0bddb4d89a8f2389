-- name: lock_limit
-- Counting comes in a later statement, whose snapshot shows all that the lock's last holder admitted.
-- With one database the commit need not wait for the disk: a start that relies on it comes later in the log.
SELECT pg_try_advisory_xact_lock(hashtext('duetime.limits'), hashtext(:name)) AS locked,
       CASE WHEN :alone::boolean THEN set_config('synchronous_commit', 'off', true) END;

-- name: count_permits
-- A row with no lane is a hold.
SELECT @job_tenant AS tenant, queue || '.' || urgency AS lane, count(token) AS running,
       count(*) - count(token) AS waiting, min(due_from) FILTER (WHERE token IS NULL) < now() - interval '1s' IS TRUE AS stale,
       max(started_at) FILTER (WHERE token IS NOT NULL) > now() - interval '1s' IS TRUE AS moving
FROM duetime.jobs WHERE admitted AND type = ANY (:types::text[])
GROUP BY 1, 2
UNION ALL
SELECT "group", NULL, 0, 0, NULL, NULL FROM duetime.limit_holds WHERE name = :name AND until > now();

-- name: read_busy_types
-- The types that have a job parked for a limit, or a permit.
SELECT type FROM (@limited_types) AS limited (type), LATERAL (
    SELECT FROM duetime.jobs WHERE admitted AND type = limited.type LIMIT 1
) AS permit
UNION
SELECT type FROM (@held_types) AS held;

-- name: read_admitted
-- A sample is enough. The pull finds the rest, and a limit with so many permits loses little while a few wait.
SELECT queue, urgency, min(run_at) FILTER (WHERE token IS NULL) AS run_at,
       date_part('epoch', max(due_from)) AS admitted_at
FROM (
    SELECT queue, urgency, run_at, token, due_from FROM duetime.jobs
    WHERE admitted AND type = ANY (:types::text[]) LIMIT 500
) AS sample
GROUP BY queue, urgency;

-- name: adopt_running_jobs
-- Jobs that started before their limit was made count against it too.
UPDATE duetime.jobs SET admitted = true
WHERE id = ANY (ARRAY(
    SELECT id FROM duetime.jobs
    WHERE id = ANY (ARRAY(SELECT unnest(job_ids) FROM duetime.leases))
      AND (token IS NOT NULL AND NOT admitted AND type = ANY (:types::text[])) IS TRUE
    FOR NO KEY UPDATE SKIP LOCKED
));

-- name: first_held_lane
SELECT type, queue || '.' || urgency AS lane FROM duetime.jobs WHERE parked_for = 'limit'

-- name: first_held_job
SELECT @job_tenant AS tenant, parked_due FROM duetime.jobs
WHERE parked_for = 'limit' AND type = line.type AND queue || '.' || urgency = line.lane

-- name: read_heads
-- For each type and lane, the earliest parked job of the groups whose turn is next. Those after the urgency's cursor
-- come first, in lap 0, and then those up to it. Each group costs one look-up, however many jobs it has.
WITH RECURSIVE line AS (
    SELECT first.* FROM unnest(:types::text[]) AS wanted (type), LATERAL (
        @first_held_lane AND type = wanted.type ORDER BY queue || '.' || urgency LIMIT 1
    ) AS first
    UNION ALL
    SELECT following.* FROM line, LATERAL (
        @first_held_lane AND type = line.type AND queue || '.' || urgency > line.lane
        ORDER BY queue || '.' || urgency LIMIT 1
    ) AS following
)
SELECT line.type, line.lane, laps.lap, heads.tenant,
       CASE WHEN (SELECT paused FROM duetime.paused_groups WHERE tenant = heads.tenant) THEN 'Infinity'
            ELSE date_part('epoch', heads.parked_due - now()) END AS due_in
FROM line,
     CAST((:cursors::text[])[array_position(:urgencies::text[], split_part(line.lane, '.', 2) COLLATE "default")] AS text)
         AS cursor,
     LATERAL (VALUES (0, cursor), (1, '')) AS laps (lap, after), LATERAL (
    WITH RECURSIVE head AS (
        (@first_held_job AND @job_tenant > laps.after ORDER BY @job_tenant, parked_due LIMIT 1)
        UNION ALL
        SELECT following.* FROM head, LATERAL (
            @first_held_job AND @job_tenant > head.tenant ORDER BY @job_tenant, parked_due LIMIT 1
        ) AS following
        WHERE laps.lap = 0 OR head.tenant < cursor
    )
    SELECT * FROM head WHERE laps.lap = 0 OR tenant <= cursor LIMIT :limit
) AS heads
WHERE (SELECT paused FROM duetime.queues WHERE name = split_part(line.lane, '.', 1)) IS NOT TRUE
  -- A job that no executor can start would only keep a permit from the limit's other types.
  AND (line.type = ANY (duetime.handled_types(split_part(line.lane, '.', 1), split_part(line.lane, '.', 2)))) IS NOT FALSE;

-- name: admit_jobs
-- They stay `claimed`: executors are told to pull them, which is quicker than a hint. Going by `ctid` saves a pass
-- through the index. It misses a row that changed during this statement, which the next admission takes.
WITH admitted AS (
    UPDATE duetime.jobs SET @unpark_in_place, admitted = true
    WHERE ctid = ANY (ARRAY(
        SELECT job.place
        FROM unnest(:types::text[], :lanes::text[], :tenants::text[], :counts::integer[])
                 AS turn (type, lane, tenant, count), LATERAL (
            SELECT ctid AS place FROM duetime.jobs
            WHERE parked_for = 'limit' AND type = turn.type AND queue || '.' || urgency = turn.lane
              AND @job_tenant = turn.tenant AND parked_due <= now() AND (expires_at <= now()) IS NOT TRUE
            ORDER BY parked_due, id LIMIT turn.count
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS job
    ))
    RETURNING @job_tenant AS tenant, queue, urgency, run_at
)
SELECT tenant, queue || '.' || urgency AS lane, count(*), (
    SELECT count(pg_notify('duetime_pull', json_build_array(due)::text)) FROM (
        SELECT json_build_array(ARRAY[queue, urgency], min(run_at)) AS due FROM admitted GROUP BY queue, urgency
    ) AS lanes
) AS notices
FROM admitted GROUP BY tenant, lane;

-- name: revoke_permits
-- Parks admitted jobs again. One that is locked is being started, and keeps its permit.
WITH revoked AS (
    UPDATE duetime.jobs SET @park, parked_for = 'limit'
    WHERE id = ANY (ARRAY(
        SELECT id FROM duetime.jobs
        WHERE admitted AND type = ANY (:types::text[]) AND token IS NULL
          AND (@job_tenant = ANY (:tenants::text[]) OR queue || '.' || urgency = ANY (:lanes::text[])) IS TRUE
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING @job_tenant AS tenant
)
SELECT tenant, count(*) FROM revoked GROUP BY tenant;

-- name: read_buckets
-- Those of these groups, and with `unsettled` all whose admitted jobs had not started.
SELECT tenant, spent, waiting, counted_at FROM duetime.limit_buckets
WHERE name = :name AND tenant = ANY (:tenants::text[])
UNION
SELECT tenant, spent, waiting, counted_at FROM duetime.limit_buckets
WHERE :unsettled::boolean AND name = :name AND waiting > 0;

-- name: save_buckets
INSERT INTO duetime.limit_buckets (name, shard, counted_at, tenant, spent, waiting, full_at)
SELECT :name::text, :shard::smallint, :now::float8, *
FROM unnest(:tenants::text[], :spents::float8[], :waitings::integer[], :full_ats::float8[])
ON CONFLICT (name, tenant) DO UPDATE
SET (spent, waiting, counted_at, full_at) = (excluded.spent, excluded.waiting, excluded.counted_at, excluded.full_at);

-- name: read_ledger
SELECT map_version, permits FROM duetime.limit_ledgers WHERE name = :name;

-- name: save_ledger
INSERT INTO duetime.limit_ledgers AS l VALUES (:name, :shard, :map_version, :permits)
ON CONFLICT (name) DO UPDATE SET map_version = excluded.map_version, permits = excluded.permits;
