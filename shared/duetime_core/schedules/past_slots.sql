-- name: stands_for_a_slot
-- The id of a schedule's job holds its slot. A job that expired, or that went unstarted with its backfill, is as none.
id >= :from_id AND id < :before_id
AND (status <> 'skipped' AND (status <> 'cancelled' OR backfill_id IS NULL OR first_started_at IS NOT NULL)) IS TRUE

-- name: read_slot_statuses
(SELECT id, scheduled_for, status FROM duetime.all_jobs
 WHERE place <> 'history' AND schedule_id = ANY (ARRAY[:id::uuid]) AND @stands_for_a_slot
 ORDER BY schedule_id, id LIMIT :limit)
UNION ALL
SELECT run.* FROM (SELECT :id AS schedule, @every_sixth AS at) AS part, LATERAL (
    SELECT id, scheduled_for, status FROM @runs_of_part AND @stands_for_a_slot ORDER BY @runs_key, id LIMIT :limit
) AS run
ORDER BY id LIMIT :limit;

-- name: read_history_start
SELECT min(day)::timestamp AT TIME ZONE 'UTC' AS at FROM (@read_partitions) AS days WHERE attached AND NOT detaching;
