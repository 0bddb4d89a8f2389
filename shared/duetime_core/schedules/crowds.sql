-- name: may_wake_early
-- No job is made more than half an interval ahead, so a schedule with a shorter one than this has nothing to gain.
(next_slot - last_slot < :shortest_interval) IS NOT TRUE

-- name: sample_wake_ups
-- How many schedules wake in a second at each of 30 minutes, going by the first few. The minutes are whole ones, so
-- that each look reads the pages that the last one did.
SELECT minute, sampled.count / seconds AS per_second, sampled.movable / seconds AS movable_per_second
FROM generate_series(1, 30) AS n, CAST(date_trunc('minute', :since::timestamptz) + n * interval '1m' AS timestamptz) AS minute,
LATERAL (
    SELECT count(*), count(*) FILTER (WHERE @may_wake_early) AS movable, max(wake_at) AS last
    FROM (
        SELECT wake_at, next_slot, last_slot FROM duetime.schedule_progress
        WHERE wake_at > minute AND wake_at <= minute + interval '1s'
        ORDER BY wake_at LIMIT :sample
    ) AS earliest
) AS sampled, CAST(CASE WHEN sampled.count = :sample THEN date_part('epoch', last - minute) ELSE 1 END AS float8) AS seconds
ORDER BY minute;

-- name: lock_early_schedules
SELECT wake_at, id FROM duetime.schedule_progress
WHERE (wake_at, id) > (:after_at, :after_id) AND wake_at <= :until
  AND ((:shards::bigint >> duetime.shard_of(id)) & 1 = 1 AND @may_wake_early) IS TRUE
ORDER BY wake_at, id LIMIT :limit
FOR UPDATE SKIP LOCKED;
