-- A parked job is stored but may not start yet. Its `run_at` lies beyond any claim or start, so that those never
-- read it. `parked_due` holds its real time, and `parked_for` the reason. There are two kinds of reason.
--
-- A job that waits for its turn is parked as it is written, and unparked by whatever gives the turns.
--
-- The other reasons follow from a rule, `hold_reason`, of which no writer has to know. A start refuses a job while
-- the rule holds, so a change applies at once to any backlog. Dispatchers then park those jobs, so that starts do not
-- have to step over them, and unpark them when the rule has gone.

-- name: park
parked_due = coalesce(parked_due, run_at), run_at = duetime.parked_run_at(), claimed = true, admitted = false

-- name: unpark_in_place
-- The job keeps its place in its lane, and the time for which it was parked does not count as lateness.
run_at = parked_due, due_from = greatest(now(), due_from), parked_due = NULL, parked_for = NULL

-- name: unparked
@unpark_in_place, claimed = false

-- name: timing_columns
run_at, parked_due, parked_for, claimed

-- name: timing_of_new_job
-- The values of `timing_columns`, from `due_at` and `sequence`.
CASE WHEN sequence IS NULL THEN due_at ELSE duetime.parked_run_at() END,
CASE WHEN sequence IS NOT NULL THEN due_at END, CASE WHEN sequence IS NOT NULL THEN 'sequence' END, sequence IS NOT NULL

-- name: waits_for_its_turn
parked_for IN ('schedule', 'sequence', 'debounce')

-- name: limited_types
SELECT unnest(types) FROM duetime.limits WHERE types <> '{}'

-- name: hold_reason
-- Why the job `j` may not start, or null. The subqueries that do not name `j` run once for a statement.
CASE WHEN EXISTS (SELECT FROM duetime.paused_groups WHERE paused) AND (
         SELECT paused FROM duetime.paused_groups WHERE tenant = duetime.tenant(j.owner, j."group")
     ) THEN 'group'
     WHEN NOT j.admitted AND j.type IN (@limited_types) THEN 'limit' END

-- name: job_tenant
(duetime.tenant(owner, "group") COLLATE "C")

-- name: read_rules_version
-- It changes when a rule comes or changes, and is null while there is none.
SELECT nullif(concat(
    (SELECT sum(extract(epoch FROM changed_at)) FROM duetime.limits WHERE types <> '{}'),
    (SELECT max(changed_at) FROM duetime.paused_groups WHERE paused)
), '') AS version;

-- name: read_lanes_with_jobs
SELECT name.queue, lane.urgency
FROM (@read_live_queue_names) AS name, unnest(:urgencies::text[]) AS lane (urgency), LATERAL (
    SELECT FROM duetime.jobs WHERE queue = name.queue AND urgency = lane.urgency AND run_at <= :until
    ORDER BY run_at LIMIT 1
) AS first;

-- name: park_held_jobs
-- Reads on in each lane, and parks the jobs that a rule holds. It answers where to go on in the lanes that may have
-- more, and the types that it parked. A crash only undoes it, so its commit does not wait for the disk.
-- Most jobs that it reads are not held, and gathering them in arrays costs half as much as numbering their rows.
WITH scanned AS MATERIALIZED (
    SELECT job.*
    FROM unnest(:queues::text[], :urgencies::text[], :after_ats::timestamptz[], :after_ids::uuid[])
             AS lane (queue, urgency, after_at, after_id), LATERAL (
        SELECT (array_agg(place))[:limit] AS last, array_agg(place) FILTER (WHERE held) AS held FROM (
            SELECT ctid AS place, (@hold_reason) IS NOT NULL AND token IS NULL AS held
            FROM duetime.jobs AS j
            WHERE queue = lane.queue AND urgency = lane.urgency AND (run_at, id) > (lane.after_at, lane.after_id)
              AND run_at <= :until
            ORDER BY run_at, id LIMIT :limit
        ) AS next
    ) AS job
), parked AS (
    UPDATE duetime.jobs AS j SET @park, parked_for = @hold_reason
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM duetime.jobs WHERE ctid = ANY (ARRAY(SELECT unnest(held) FROM scanned))
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING type
)
SELECT queue, urgency, run_at, id, NULL AS type FROM duetime.jobs WHERE ctid = ANY (ARRAY(SELECT last FROM scanned))
UNION ALL
SELECT DISTINCT NULL, NULL, NULL::timestamptz, NULL::uuid, type FROM parked
WHERE (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL;

-- name: held_types
-- The types that have jobs parked for a limit, found by hopping from one to the next in the index.
WITH RECURSIVE held AS (
    (SELECT type FROM duetime.jobs WHERE parked_for = 'limit' AND type > '' ORDER BY type LIMIT 1)
    UNION ALL
    SELECT following.type FROM held, LATERAL (
        SELECT type FROM duetime.jobs WHERE parked_for = 'limit' AND type > held.type ORDER BY type LIMIT 1
    ) AS following
)
SELECT type FROM held

-- name: release_jobs
-- Unparks jobs whose limit has gone or whose group was resumed. It looks at the jobs and not at the changes, so it
-- cannot miss one.
WITH RECURSIVE parked AS (
    (SELECT @job_tenant AS tenant FROM duetime.jobs WHERE parked_for = 'group' AND @job_tenant > ''
     ORDER BY @job_tenant LIMIT 1)
    UNION ALL
    SELECT following.tenant FROM parked, LATERAL (
        SELECT @job_tenant AS tenant FROM duetime.jobs WHERE parked_for = 'group' AND @job_tenant > parked.tenant
        ORDER BY @job_tenant LIMIT 1
    ) AS following
), unlimited AS (
    SELECT job.id FROM (@held_types) AS held, LATERAL (
        SELECT id FROM duetime.jobs WHERE parked_for = 'limit' AND type = held.type
        ORDER BY queue || '.' || urgency, @job_tenant, parked_due LIMIT :limit
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS job
    WHERE held.type NOT IN (@limited_types)
    LIMIT :limit
), resumed AS (
    SELECT job.id FROM parked, LATERAL (
        SELECT id FROM duetime.jobs WHERE parked_for = 'group' AND @job_tenant = parked.tenant
        ORDER BY parked_due LIMIT :limit
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS job
    WHERE (SELECT paused FROM duetime.paused_groups WHERE tenant = parked.tenant) IS NOT TRUE
    LIMIT :limit
), released AS (
    UPDATE duetime.jobs SET @unparked
    WHERE id = ANY (ARRAY(SELECT id FROM unlimited UNION ALL SELECT id FROM resumed))
    RETURNING queue, urgency, run_at
)
SELECT queue, urgency, min(run_at) AS run_at FROM released GROUP BY queue, urgency;

-- name: read_parking
SELECT CASE WHEN @waits_for_its_turn THEN parked_for ELSE coalesce(@hold_reason, parked_for) END AS reason
FROM duetime.jobs AS j WHERE id = :id AND token IS NULL;
