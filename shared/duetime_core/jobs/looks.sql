-- name: read_first_waiting
-- For each lane, the first job that a pull could start within two seconds. A job that was unparked gets no hint.
-- The second before `after` is read again, for the jobs whose commit was then under way.
SELECT lane.queue, lane.urgency, first.run_at, first.unhinted, short_lived.pull_at
FROM (
    SELECT queue, urgency, queue || '.' || urgency AS name, to_timestamp(seen_until - 1) AS after
    FROM unnest(:queues::text[], :urgencies::text[], :seen_until::float8[]) AS asked (queue, urgency, seen_until)
    WHERE (SELECT paused FROM duetime.queues WHERE name = asked.queue) IS NOT TRUE
    OFFSET 0
) AS lane CROSS JOIN LATERAL (
    SELECT run_at, (admitted OR sequence IS NOT NULL) AND claimed AND run_at <= now() AS unhinted
    FROM duetime.jobs AS j
    WHERE queue = lane.queue AND urgency = lane.urgency AND run_at > lane.after AND run_at <= now() + interval '2s'
      AND token IS NULL AND (expires_at <= now()) IS NOT TRUE AND (type = ANY (:types::text[])) IS TRUE
      AND (@hold_reason) IS NULL
    ORDER BY run_at LIMIT 1
) AS first LEFT JOIN LATERAL (@first_short_lived) AS short_lived ON true;
