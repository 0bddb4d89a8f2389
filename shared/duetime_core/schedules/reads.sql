-- name: read_schedules
SELECT s.*, (SELECT paused_at IS NOT NULL FROM duetime.schedule_progress WHERE id = s.id) AS paused
FROM duetime.schedules AS s WHERE id = ANY (:ids::uuid[]);

-- name: read_schedule_names
SELECT s.owner, s.name, s.id, s.fingerprint
FROM unnest(:owners::text[], :names::text[]) AS n (owner, name),
     LATERAL (SELECT * FROM duetime.schedules WHERE name = n.name AND owner = n.owner LIMIT 1) AS s;

-- name: read_prefixed_schedules
SELECT id FROM duetime.schedules WHERE name >= :prefix AND name <= :prefix || repeat(U&'\+10FFFF', 255) LIMIT :limit;

-- name: read_maybe_silent
SELECT id FROM duetime.schedule_progress WHERE silent_at <= now() ORDER BY silent_at LIMIT :limit;

-- name: pick_schedules
SELECT id, size, matches, position = :cap AS capped FROM (
    SELECT id, octet_length(payload) + coalesce(octet_length("then"), 0) AS size, row_number() OVER () AS position,
           (:owner::text IS NULL OR owner = :owner)
           AND (:name_prefix::text IS NULL OR starts_with(name, :name_prefix))
           AND (:paused::boolean IS NULL AND :silent::boolean IS NOT TRUE OR (
               SELECT (:paused IS NULL OR :paused = (paused_at IS NOT NULL)) AND (:silent IS NOT TRUE OR silent_at <= now())
               FROM duetime.schedule_progress WHERE id = scanned.id
           )) AS matches
    FROM scanned
) AS numbered
WHERE matches OR position = :cap
LIMIT :limit

-- name: scan_schedules
WITH scanned AS (SELECT * FROM duetime.schedules WHERE id < :before ORDER BY id DESC LIMIT :cap) @pick_schedules;

-- name: scan_owned_schedules
WITH scanned AS (
    SELECT * FROM duetime.schedules WHERE owner = ANY (ARRAY[:owner::text]) AND id < :before
    ORDER BY owner DESC, id DESC LIMIT :cap
) @pick_schedules;

-- name: scan_given_schedules
WITH scanned AS (
    SELECT * FROM duetime.schedules WHERE id = ANY (:ids::uuid[]) ORDER BY id DESC LIMIT :cap
) @pick_schedules;

-- name: run_columns
id, status, scheduled_for, run_at, started_at, finished_at, attempt, left(error, 1000) AS error, backfill_id::text

-- name: read_runs
SELECT * FROM (
    (SELECT @run_columns FROM duetime.all_jobs
     WHERE place <> 'history' AND schedule_id = ANY (ARRAY[:id::uuid]) AND id < :before
     ORDER BY schedule_id DESC, id DESC LIMIT :limit)
    UNION ALL
    SELECT run.* FROM (SELECT :id AS schedule, @every_sixth AS at) AS part, LATERAL (
        SELECT @run_columns FROM @runs_of_part AND id < :before ORDER BY @runs_key DESC, id DESC LIMIT :limit
    ) AS run
) AS newest
ORDER BY id DESC LIMIT :limit;

-- name: read_skips
SELECT first_slot, last_slot, count, reason FROM duetime.skips WHERE schedule_id = :id AND first_slot <= :until
ORDER BY first_slot DESC LIMIT :limit;
