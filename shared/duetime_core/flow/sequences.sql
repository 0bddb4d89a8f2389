-- A job with a sequence is stored parked. Whatever adds or ends such a job appends a wake-up, and `pass_turns` then
-- unparks the first job of each sequence whose head has gone. A head that retries, is edited or is dead has not gone,
-- except that a debounced job's death lets its successor run. A job that succeeds mostly hands its turn on itself.

-- name: job_sequence
(duetime.sequence_key(owner, sequence) COLLATE "C")

-- name: waiting_in_sequence
duetime.jobs WHERE parked_for = 'sequence' AND sequence_place IS NOT NULL AND @job_sequence

-- name: next_in_sequence
(SELECT id FROM @waiting_in_sequence = woken.key ORDER BY sequence_place LIMIT 1)

-- name: pass_turns
-- Any number of these may run at once. A crash only undoes it, along with any start that relied on it, so its commit
-- does not wait for the disk.
WITH taken AS (
    DELETE FROM duetime.sequence_wakeups
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM duetime.sequence_wakeups WHERE at >= :after ORDER BY at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
    RETURNING key, job_id, at
), headless AS MATERIALIZED (
    SELECT woken.key, woken.job_id, head.job_id AS gone, @next_in_sequence AS next, true AS is_sure
    FROM (SELECT DISTINCT ON (key) key, job_id FROM taken ORDER BY key) AS woken
    LEFT JOIN LATERAL (SELECT job_id FROM duetime.sequence_heads WHERE key = woken.key LIMIT 1) AS head ON true
    WHERE head.job_id IS NULL
       OR (SELECT true FROM duetime.jobs WHERE id = head.job_id) IS NULL
          AND (SELECT true FROM duetime.dead_jobs WHERE id = head.job_id AND debounce IS NULL) IS NULL
), @give_turns
SELECT count(*) AS wakeups, max(at) AS latest, @new_heads FROM taken
HAVING set_config('synchronous_commit', 'off', true) IS NOT NULL;

-- name: hand_turns_on
-- The tail of a finish, which saves a sequence a statement for each job. A sequence that looks empty is left to
-- `pass_turns`: a new job's wake-up may have been served, and dropped, while the head had not yet gone.
headless AS MATERIALIZED (
    SELECT *, next IS NOT NULL AS is_sure FROM (
        SELECT *, job_id AS gone, @next_in_sequence AS next
        FROM (SELECT @job_sequence AS key, id AS job_id FROM ended WHERE sequence IS NOT NULL) AS woken OFFSET 0
    ) AS found
), @give_turns

-- name: give_turns
-- Takes `headless (key, job_id, gone, next, is_sure)`. A turn is given only by inserting the sequence's row, or by
-- changing it under its lock from the head that has gone. Where a lock is not to be had, a wake-up is written.
tried AS MATERIALIZED (
    SELECT *, is_sure AND (gone IS NULL OR (
                  SELECT job_id = gone FROM duetime.sequence_heads WHERE key = headless.key FOR UPDATE SKIP LOCKED
              )) AND (next IS NULL OR (
                  SELECT parked_for = 'sequence' FROM duetime.jobs WHERE id = next FOR NO KEY UPDATE SKIP LOCKED
              )) AS locked
    FROM headless
), begun AS (
    INSERT INTO duetime.sequence_heads
    SELECT key, next FROM tried WHERE locked AND gone IS NULL AND next IS NOT NULL ORDER BY key
    ON CONFLICT DO NOTHING
    RETURNING job_id
), passed AS (
    UPDATE duetime.sequence_heads AS h SET job_id = t.next
    FROM tried AS t WHERE h.key = ANY (ARRAY[t.key]) AND t.locked AND t.gone IS NOT NULL AND t.next IS NOT NULL
    RETURNING h.job_id
), emptied AS (
    DELETE FROM duetime.sequence_heads
    WHERE key = ANY (ARRAY(SELECT key FROM tried WHERE locked AND gone IS NOT NULL AND next IS NULL))
), put_off AS (
    INSERT INTO duetime.sequence_wakeups (key, job_id) SELECT key, job_id FROM tried WHERE locked IS NOT TRUE
), heads AS (
    -- One that is due gets no hint: executors are told to pull it, which is quicker. If a rule holds it, it stays
    -- parked. Its time lies behind what the parker has read, so it would otherwise wait for a walk of its whole lane.
    UPDATE duetime.jobs AS j
    SET claimed = parked_due <= now(), due_from = (SELECT clock_timestamp()), (run_at, parked_due, parked_for) = (
        SELECT CASE WHEN reason IS NULL THEN j.parked_due ELSE j.run_at END,
               CASE WHEN reason IS NOT NULL THEN j.parked_due END, reason
        FROM (SELECT CASE WHEN j.parked_due <= now() THEN @hold_reason END AS reason OFFSET 0) AS rule
    )
    WHERE id = ANY (ARRAY(SELECT job_id FROM begun UNION ALL SELECT job_id FROM passed))
    RETURNING queue, urgency, run_at, type, parked_for
)

-- name: new_heads
ARRAY(
    SELECT (queue, urgency, type, parked_for, min(run_at), count(*)) FROM heads GROUP BY queue, urgency, type, parked_for
) AS new_heads

-- name: place_due_runs
-- A schedule makes its jobs ahead of time. Each joins its sequence only when it is due, so that it holds up nothing.
WITH due AS MATERIALIZED (
    SELECT id, nextval('duetime.sequence_places') AS place FROM (
        SELECT id FROM duetime.jobs
        WHERE parked_for = 'sequence' AND sequence_place IS NULL AND parked_due <= now()
        ORDER BY parked_due, id LIMIT :limit
        FOR NO KEY UPDATE
    ) AS earliest
), placed AS (
    UPDATE duetime.jobs AS j SET sequence_place = due.place FROM due WHERE j.id = ANY (ARRAY[due.id])
    RETURNING @job_sequence AS key, j.id
), woken AS (
    INSERT INTO duetime.sequence_wakeups (key, job_id) SELECT key, id FROM placed
)
SELECT count(*) FROM placed;

-- name: read_standing
-- Of a job that waits for its sequence: the head, and how many other jobs come before it.
SELECT head.id AS head_id, head.status AS head_status, head.run_at AS head_run_at, (
    SELECT count(*) FROM (
        SELECT FROM @waiting_in_sequence = job.key AND sequence_place < job.place ORDER BY sequence_place LIMIT :cap
    ) AS earlier
) AS ahead
FROM (
    SELECT @job_sequence AS key, coalesce(sequence_place, 9223372036854775807) AS place FROM duetime.jobs
    WHERE id = :id AND (parked_for = 'sequence') IS TRUE
) AS job
LEFT JOIN LATERAL (
    SELECT id, status, run_at FROM duetime.all_jobs
    WHERE place <> 'history' AND id = (SELECT job_id FROM duetime.sequence_heads WHERE key = job.key)
) AS head ON true;
