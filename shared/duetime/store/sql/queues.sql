-- name: live_lanes
-- Every lane that has a job, found by hopping from one to the next in the index. It follows WITH RECURSIVE.
live_lanes AS (
    (SELECT queue, urgency FROM duetime.jobs WHERE queue > '' ORDER BY queue, urgency LIMIT 1)
    UNION ALL
    SELECT following.* FROM live_lanes AS lane, LATERAL (
        SELECT queue, urgency FROM duetime.jobs WHERE queue >= lane.queue AND (queue, urgency) > (lane.queue, lane.urgency)
        ORDER BY queue, urgency LIMIT 1
    ) AS following
)

-- name: count_live_jobs
-- Counts each lane's earliest jobs up to the cap.
WITH RECURSIVE @live_lanes
SELECT lane.queue, counts.*
FROM (SELECT * FROM live_lanes LIMIT :most_groups) AS lane, LATERAL (
    SELECT type, count(*) FILTER (WHERE token IS NULL) AS waiting,
           count(*) FILTER (WHERE token IS NULL AND run_at <= now()) AS due, count(token) AS running, 0 AS dead,
           greatest(date_part('epoch', now() - min(run_at) FILTER (WHERE token IS NULL)), 0) AS lag_seconds,
           sum(count(*)) OVER () >= :cap::bigint AS capped
    FROM (
        SELECT type, token, run_at FROM duetime.jobs WHERE queue = lane.queue AND urgency = lane.urgency
        ORDER BY run_at LIMIT :cap
    ) AS earliest
    GROUP BY type
) AS counts;

-- name: count_dead_jobs
WITH RECURSIVE name AS (
    SELECT min(queue) AS queue FROM duetime.dead_jobs
    UNION ALL
    SELECT (SELECT min(queue) FROM duetime.dead_jobs WHERE queue > name.queue) FROM name
    WHERE name.queue IS NOT NULL
)
SELECT name.queue, counts.*
FROM (SELECT * FROM name LIMIT :most_groups) AS name, LATERAL (
    SELECT type, 0 AS waiting, 0 AS due, 0 AS running, count(*) AS dead, 0 AS lag_seconds,
           sum(count(*)) OVER () >= :cap::bigint AS capped
    FROM (SELECT type FROM duetime.dead_jobs WHERE queue = name.queue LIMIT :cap) AS some_dead
    GROUP BY type
) AS counts;

-- name: read_queues
SELECT name, paused, changed_at FROM duetime.queues;

-- name: read_served_queues
SELECT queue, (SELECT count(*) FROM duetime.processes WHERE expires_at > now() AND details -> 'queues' ? queue)
FROM duetime.lanes GROUP BY queue;

-- name: merge_queues
INSERT INTO duetime.queues AS q SELECT * FROM json_populate_recordset(NULL::duetime.queues, :rows) ORDER BY name
ON CONFLICT (name) DO UPDATE SET paused = excluded.paused, changed_at = excluded.changed_at
WHERE excluded.changed_at > q.changed_at;
