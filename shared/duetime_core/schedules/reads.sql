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

-- name: every_sixth
-- In history, each sixth of the day has its own part of the index by schedule.
generate_series(timestamptz 'epoch', timestamptz 'epoch' + interval '20h', interval '4h')

-- name: runs_key
duetime.runs_key(schedule_id, finished_at)

-- name: runs_of_part
-- The jobs of the schedule `part.schedule` that ended, on any day, in the same sixth as `part.at`. Order them by
-- `@runs_key` and then by id.
duetime.all_jobs WHERE place = 'history' AND schedule_id IS NOT NULL
AND @runs_key = ANY (ARRAY[duetime.runs_key(part.schedule, part.at)]) AND (schedule_id = part.schedule) IS TRUE

-- name: unseen_since
coalesce(p.last_finish_at, s.created_at) - interval '1m'

-- name: ended_unseen
finished_at BETWEEN @unseen_since AND now() + interval '1m' AND @is_live_run

-- name: unseen_runs
-- The runs of the schedule `s` that have ended since the tick which stored its progress `p`.
(SELECT first_started_at, finished_at, status FROM duetime.all_jobs
 WHERE p.one_open AND place <> 'live' AND id = p.open_from AND @ended_unseen LIMIT 1)
UNION ALL
(SELECT * FROM (
    SELECT run.* FROM (
        SELECT p.id AS schedule, generate_series(
            @unseen_since, least(@unseen_since + interval '20h', now() + interval '4h 1m'), interval '4h'
        ) AS at
    ) AS part, LATERAL (
        SELECT first_started_at, finished_at, status FROM @runs_of_part AND id >= p.open_from AND @ended_unseen
        ORDER BY @runs_key DESC, id DESC LIMIT 100
    ) AS run
    UNION ALL
    (SELECT first_started_at, finished_at, status FROM duetime.dead_jobs
     WHERE schedule_id = ANY (ARRAY[p.id]) AND id >= p.open_from AND @ended_unseen
     ORDER BY schedule_id DESC, id DESC LIMIT 100)
    OFFSET 0
) AS several WHERE NOT p.one_open AND p.open_from IS NOT NULL OFFSET 0)
