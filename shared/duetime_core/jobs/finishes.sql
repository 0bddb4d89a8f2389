-- name: finish_done_and_follow
WITH @reported_done, @end_jobs_that_did_not_die, @hand_turns_on
SELECT @counts_of_done, (SELECT array_agg(DISTINCT queue || '.' || urgency) FROM chained) AS next_lanes,
       statement_timestamp() AS at, @new_heads
FROM ended GROUP BY queue, type, owner;

-- name: finish_done
-- Setting up the parts for batches, chains and sequences would add much to the cost of a lone job's finish.
WITH @reported_done, @end_plain_jobs
SELECT @counts_of_done FROM ended GROUP BY queue, type, owner;

-- name: reported_done
-- Consecutive outcomes with the same result are sent as one row, with a slice of the ids.
ending AS (
    SELECT (:ids::uuid[])[lag(last, 1, 0) OVER () + 1 : last] AS ids, fence, token, 'done' AS status, result, error,
           NULL::jsonb[] AS attempts
    FROM unnest(:lasts::integer[], :fences::integer[], :tokens::bigint[], :results::text[], :errors::text[])
        AS o (last, fence, token, result, error)
)

-- name: counts_of_done
queue, type, owner, count(*), bool_or(admitted) AS admitted

-- name: hold_limits_of
-- For snoozes that hold their job's limit. It comes before their finish, so that no freed permit is passed on.
INSERT INTO duetime.limit_holds AS h (name, "group", until)
SELECT l.name, '', now() + max(o.delay) * interval '1s'
FROM unnest(:ids::uuid[], :tokens::bigint[], :delays::float8[]) AS o (id, token, delay)
JOIN duetime.jobs AS j ON j.id = ANY (ARRAY[o.id]) AND j.token = o.token
JOIN duetime.limits AS l ON j.type = ANY (l.types)
GROUP BY l.name ORDER BY l.name
ON CONFLICT (name, "group") DO UPDATE SET until = greatest(h.until, excluded.until);

-- name: finish_otherwise
-- Every way from running back to waiting leads through here, so no interrupt or `job.complete` is ever overlooked.
WITH reported AS MATERIALIZED (
    SELECT o.*, j.owner, j.queue, j.urgency, j.type, j.schedule_id, j.awaited, j.admitted, spent, called, outcome,
           now() + o.delay * interval '1s' AS run_at,
           CASE WHEN j.completion IS NOT NULL THEN 'done'
                WHEN j.interrupted THEN 'cancelled'
                WHEN o.kind = 'rejected' OR spent AND j.attempt >= j.max_attempts THEN 'dead'
                ELSE 'waiting' END AS status,
           CASE WHEN o.kind = 'unknown_type' OR j.completion IS NOT NULL THEN j.attempts
                ELSE j.attempts[cardinality(j.attempts) - 48:] || (jsonb_build_object(
                    'attempt', j.attempt, 'executor', j.executor, 'started_at', j.started_at,
                    'finished_at', now(), 'outcome', outcome, 'error', left(o.error, 1000)
                ) || @blame_fields) END AS attempts
    FROM unnest(:ids::uuid[], :fences::integer[], :tokens::bigint[], :kinds::text[], :errors::text[],
                :delays::float8[]) AS o (id, fence, token, kind, error, delay),
         LATERAL (SELECT * FROM duetime.jobs WHERE id = o.id AND fence = o.fence AND token = o.token FOR UPDATE) AS j,
         LATERAL (
             SELECT CASE o.kind WHEN 'shared_crash' THEN 'crashed' WHEN 'stuck' THEN 'timed_out'
                                WHEN 'not_called' THEN 'released' WHEN 'snoozed_limit' THEN 'snoozed'
                                ELSE o.kind END AS outcome,
                    o.kind NOT IN ('unknown_type', 'not_called') AS called,
                    o.kind IN ('failed', 'timed_out', 'stuck', 'crashed', 'rejected')
                    OR o.kind = 'shared_crash' AND j.max_attempts = 1 AS spent
         ) AS meaning
), waiting AS (
    UPDATE duetime.jobs AS j
    SET token = NULL, claimed = false, admitted = false, run_at = r.run_at, attempts = r.attempts,
        error = coalesce(r.error, j.error),
        attempt = j.attempt - (NOT r.spent)::integer,
        fence = j.fence + (r.outcome = 'crashed')::integer,
        -- A job whose handler was not called has not really started, and can still expire.
        first_started_at = CASE WHEN r.called OR j.first_started_at < j.started_at THEN j.first_started_at END,
        started_at = CASE WHEN r.called OR j.first_started_at < j.started_at THEN j.started_at END,
        expires_at = CASE WHEN NOT r.called THEN j.expires_at END
    FROM reported AS r
    WHERE j.id = ANY (ARRAY[r.id]) AND r.status = 'waiting'
), retrying AS (
    -- A slot that waits for this run may take its place now.
    INSERT INTO duetime.wakeups (job_id, schedule_id)
    SELECT id, schedule_id FROM reported WHERE awaited AND spent AND status = 'waiting'
), ending AS (
    SELECT ARRAY[id] AS ids, fence, token, status, NULL::text AS result, error, attempts
    FROM reported WHERE status <> 'waiting'
), @end_jobs
-- Each death has a row of its own.
SELECT CASE WHEN status = 'dead' THEN id END AS dead_id, outcome, status, queue, urgency, type, owner, count(*),
       bool_or(admitted) AS admitted, min(run_at) AS run_at, min(error) FILTER (WHERE status = 'dead') AS error
FROM reported GROUP BY dead_id, outcome, status, queue, urgency, type, owner;

-- name: end_jobs
-- The one way to end a job, as the tail of a WITH clause. It takes
-- `ending (ids, fence, token, status, result, error, attempts)`, and gives `ended`: the jobs that still had that
-- fence and token. A null `attempts` keeps the job's own. The EXISTS mostly saves a pass over `ended`.
@end_jobs_that_did_not_die, left_sequences AS (
    @wake_sequences_of_ended
), to_dead AS (
    INSERT INTO duetime.dead_jobs (@ended_columns, edited) SELECT @ended_columns, edited FROM ended
    WHERE status = 'dead' AND EXISTS (SELECT FROM ending WHERE status = 'dead')
), hooked AS (
    @make_dead_hook_jobs
)

-- name: end_jobs_that_did_not_die
-- Postgres sets up every part of a statement each time that it runs, so finishes of `done` leave out those for deaths.
@end_plain_jobs, counted AS (
    @count_ended_members
), chained AS (
    WITH succeeded AS (SELECT * FROM ended WHERE status = 'done') @make_next_jobs
)

-- name: end_plain_jobs
ended AS (
    DELETE FROM duetime.jobs AS j USING ending AS e
    WHERE j.id = ANY (e.ids) AND j.fence = e.fence AND j.token IS NOT DISTINCT FROM e.token
    RETURNING j.awaited, j.admitted, j.attempt,
              coalesce(j.parked_due, j.run_at) AS run_at, now() AS finished_at, e.status, @kept_columns{j.#},
              j.edited, coalesce(e.attempts, j.attempts) AS attempts,
              CASE WHEN j.completion IS NULL THEN e.result ELSE nullif(j.completion, 'null') END AS result,
              CASE WHEN j.completion IS NULL THEN e.error END AS error
), to_history AS (
    INSERT INTO duetime.history (@ended_columns) SELECT @ended_columns FROM ended WHERE status <> 'dead'
), woken AS (
    INSERT INTO duetime.wakeups (job_id, schedule_id) SELECT id, schedule_id FROM ended WHERE awaited
)

-- name: wake_sequences_of_ended
-- A dead job stays the head of its sequence, unless it is debounced.
INSERT INTO duetime.sequence_wakeups (key, job_id)
SELECT duetime.sequence_key(owner, sequence), id FROM ended
WHERE sequence IS NOT NULL AND (status <> 'dead' OR debounce IS NOT NULL)
