-- Ways to find a schedule's jobs in history, where each sixth of the day has its own part of the index.

-- name: every_sixth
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
