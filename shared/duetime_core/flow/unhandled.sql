-- name: park_unhandled_jobs
-- Reads on through the overdue jobs of each lane that has executors, and parks those whose type none of them knows.
-- It answers where to go on in the lanes that may have more, and one row with no lane if it parked any.
WITH lane AS MATERIALIZED (
    SELECT queue, urgency, duetime.handled_types(queue, urgency) AS types,
           coalesce(after_at, '-infinity') AS after_at, coalesce(after_id, :first_id) AS after_id
    FROM duetime.lanes
    LEFT JOIN unnest(:lanes::text[], :after_ats::timestamptz[], :after_ids::uuid[]) AS last (name, after_at, after_id)
        ON name = queue || '.' || urgency
), scanned AS MATERIALIZED (
    SELECT lane.queue, lane.urgency, job.* FROM lane, LATERAL (
        SELECT *, row_number() OVER () AS position FROM (
            SELECT ctid AS place, run_at, id, token IS NULL AND type <> ALL (lane.types) AS unhandled
            FROM duetime.jobs
            WHERE queue = lane.queue AND urgency = lane.urgency AND (run_at, id) > (lane.after_at, lane.after_id)
              AND run_at <= now() - interval '1s'
            ORDER BY run_at, id LIMIT :limit
        ) AS next
    ) AS job
    WHERE lane.types IS NOT NULL
), parked AS (
    UPDATE duetime.jobs SET @park, parked_for = 'type'
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM duetime.jobs WHERE ctid = ANY (ARRAY(SELECT place FROM scanned WHERE unhandled))
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING id
)
SELECT queue || '.' || urgency AS lane, run_at, id FROM scanned WHERE position = :limit
UNION ALL
SELECT NULL, NULL, NULL WHERE EXISTS (SELECT FROM parked);

-- name: first_unhandled_kind
SELECT queue || '.' || urgency AS lane, type, queue, urgency FROM duetime.jobs WHERE parked_for = 'type'

-- name: release_handled_jobs
-- Unparks the jobs whose type an executor knows. So it does in a lane that has lost all its executors: its jobs must
-- count as due, or an autoscaler would never start the executor that knows them.
WITH RECURSIVE kind AS (
    (@first_unhandled_kind AND queue || '.' || urgency > '' ORDER BY 1, 2 LIMIT 1)
    UNION ALL
    SELECT following.* FROM kind, LATERAL (
        @first_unhandled_kind AND (queue || '.' || urgency, type) > (kind.lane, kind.type) ORDER BY 1, 2 LIMIT 1
    ) AS following
), lane AS MATERIALIZED (
    SELECT name, duetime.handled_types(queue, urgency) AS types, NOT EXISTS (
        SELECT FROM duetime.processes WHERE details -> 'queues' ? queue AND details -> 'urgencies' ? urgency
    ) AS deserted
    FROM (SELECT DISTINCT lane AS name, queue, urgency FROM kind) AS each
), freed AS MATERIALIZED (
    SELECT kind.* FROM kind JOIN lane ON lane.name = kind.lane WHERE deserted OR type = ANY (types)
), released AS (
    UPDATE duetime.jobs SET @unparked
    WHERE id = ANY (ARRAY(
        SELECT job.id FROM freed, LATERAL (
            SELECT id FROM duetime.jobs
            WHERE parked_for = 'type' AND queue || '.' || urgency = freed.lane AND type = freed.type
            ORDER BY parked_due LIMIT greatest(:limit::integer / (SELECT count(*) FROM freed), 1)
            FOR NO KEY UPDATE SKIP LOCKED
        ) AS job
    ))
    RETURNING queue, urgency, run_at
)
SELECT queue, urgency, min(run_at) AS run_at FROM released GROUP BY queue, urgency;
