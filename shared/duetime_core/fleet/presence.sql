-- name: report_presence
INSERT INTO duetime.processes (name, service, seen_at, expires_at, details)
VALUES (:name, :service, now(), now() + :lasts * interval '1s', :details)
ON CONFLICT (name) DO UPDATE SET seen_at = now(), expires_at = excluded.expires_at, details = excluded.details
RETURNING date_part('epoch', clock_timestamp()) AS now, set_config('synchronous_commit', 'off', true);

-- name: report_executor
WITH reported AS (
    @report_presence
), others AS (
    SELECT name, details FROM duetime.processes WHERE expires_at > now() AND name <> :name
), mixed AS (
    SELECT DISTINCT queue, urgency
    FROM others, jsonb_array_elements_text(details -> 'queues') AS queue,
         jsonb_array_elements_text(details -> 'urgencies') AS urgency
    WHERE NOT details -> 'types' ?& :types::text[]
)
SELECT now, ARRAY(SELECT ARRAY[queue, urgency] FROM mixed) AS mixed, peers.*
FROM reported, LATERAL (
    SELECT coalesce(array_agg(name), '{}') AS names, coalesce(array_agg(details -> 'was_full' = 'true'), '{}') AS were_full
    FROM others WHERE details ->> 'kind' = :kind AND details -> 'draining' = 'false'
) AS peers;

-- name: leave
DELETE FROM duetime.processes WHERE name = :name;

-- name: forget_processes
DELETE FROM duetime.processes WHERE expires_at < now() - interval '1 minute';

-- name: read_processes
SELECT name, service, started_at, seen_at, details FROM duetime.processes WHERE expires_at > now() ORDER BY name;

-- name: read_shard_leases
SELECT shard, (SELECT name FROM duetime.processes WHERE name = dispatcher AND expires_at > now()) AS holder
FROM duetime.shards;

-- name: register_lanes
INSERT INTO duetime.lanes SELECT * FROM unnest(:queues::text[], :urgencies::text[]) ORDER BY 1, 2
ON CONFLICT DO NOTHING;

-- name: read_lanes
SELECT queue, urgency, (
    SELECT count(*) FROM duetime.processes
    WHERE expires_at > now() AND details -> 'queues' ? queue AND details -> 'urgencies' ? urgency
) AS executors
FROM duetime.lanes;
