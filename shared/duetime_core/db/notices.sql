-- name: notify
-- The second channel is silent unless a lane has a short-lived job. Every executor acts on it, hints or no hints.
SELECT CASE WHEN :is_urgent::boolean THEN pg_notify('duetime', :notice::text) END,
       set_config('synchronous_commit', 'off', true),
       count(pg_notify('duetime_short_lived', json_build_array(json_build_array(lane.pair, job.pull_at))::text))
FROM (
    SELECT due -> 0 AS pair, (due -> 0 ->> 0) || '.' || (due -> 0 ->> 1) AS name, NULL::timestamptz AS after
    FROM json_array_elements(:notice::text::json) AS due
) AS lane, LATERAL (@first_short_lived) AS job;

-- name: notify_on
SELECT pg_notify(:channel, notice) FROM unnest(:notices::text[]) AS notice;

-- name: notify_at_once
@notify_on WHERE set_config('synchronous_commit', 'off', true) IS NOT NULL;
