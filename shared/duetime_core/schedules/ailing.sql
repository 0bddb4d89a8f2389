-- name: read_schedules_with_dead_runs
-- Hops from one schedule to the next in the index, beginning with those of the owner, if one is given.
WITH RECURSIVE found AS (
    (SELECT owner, schedule_id FROM duetime.dead_jobs
     WHERE owner >= coalesce(:owner::text, '') AND schedule_id IS NOT NULL ORDER BY owner, schedule_id LIMIT 1)
    UNION ALL
    SELECT following.* FROM found, LATERAL (
        SELECT owner, schedule_id FROM duetime.dead_jobs
        WHERE owner IS NOT NULL AND schedule_id IS NOT NULL AND (owner, schedule_id) > (found.owner, found.schedule_id)
        ORDER BY owner, schedule_id LIMIT 1
    ) AS following
    WHERE :owner IS NULL OR found.owner = :owner
)
SELECT schedule_id FROM found WHERE :owner IS NULL OR owner = :owner LIMIT :limit;

-- name: read_dying_schedules
-- Those that are not paused, and have had no success since their latest dead run. `last_success_at` remembers a
-- success that retention has dropped, and history has one that no tick has seen yet.
SELECT s.id, s.name, s.owner, s.type, split_part(coalesce(dead.error, ''), E'\n', 1) AS error
FROM duetime.schedules AS s, LATERAL (
    SELECT * FROM duetime.schedule_progress WHERE id = s.id AND paused_at IS NULL OFFSET 0
) AS p, LATERAL (
    SELECT id, finished_at, left(error, 255) AS error FROM duetime.dead_jobs
    WHERE schedule_id = ANY (ARRAY[s.id]) AND @is_live_run
    ORDER BY schedule_id DESC, id DESC LIMIT 1
) AS dead
WHERE s.id = ANY (:ids::uuid[]) AND CASE WHEN p.last_success_at > dead.finished_at THEN false ELSE NOT EXISTS (
    SELECT FROM (@unseen_runs) AS unseen WHERE status = 'done' AND finished_at > dead.finished_at
) END
ORDER BY dead.finished_at DESC;
