-- name: claim
-- If Postgres crashes and loses a claim, the job is simply claimed again. So this commit does not wait for
-- the disk.
WITH claimed AS (
    UPDATE duetime.jobs SET claimed = true
    WHERE id = ANY (ARRAY(
        SELECT id FROM duetime.jobs AS j
        WHERE NOT claimed AND (run_at, id) > (:after_at, :after_id) AND run_at <= :until AND token IS NULL
          AND (:shards::bigint >> duetime.shard_of(id)) & 1 = 1 AND (@hold_reason) IS NULL
        ORDER BY run_at, id LIMIT :limit
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING id, run_at, queue, urgency, traceparent
)
SELECT @claim_columns FROM claimed
WHERE (SELECT set_config('synchronous_commit', 'off', true)) IS NOT NULL
ORDER BY run_at, id;

-- name: claim_columns
uuid_send(id) AS id_bytes, date_part('epoch', run_at) AS due, queue, urgency, traceparent, run_at

-- name: read_claimed
SELECT @claim_columns, claimed AND token IS NULL AND (:shards::bigint >> duetime.shard_of(id)) & 1 = 1 AS wanted
FROM duetime.jobs
WHERE queue = :queue AND urgency = :urgency AND (run_at, id) > (:after_at, :after_id) AND run_at <= :until
ORDER BY run_at, id LIMIT :limit;

-- name: read_hint_readers
-- A hint is enough where every executor reaches Kafka and they all know the same types. Elsewhere they need a NOTIFY.
-- One more row, with no lane, says that Kafka is in use.
WITH alive AS (
    SELECT details FROM duetime.processes WHERE expires_at > now()
)
SELECT queue, urgency, count(*) AS executors
FROM alive, jsonb_array_elements_text(details -> 'queues') AS queue,
     jsonb_array_elements_text(details -> 'urgencies') AS urgency
WHERE details -> 'draining' = 'false'
GROUP BY queue, urgency
HAVING bool_and(details -> 'broker' = 'true') AND count(DISTINCT details -> 'types') = 1
UNION ALL
SELECT NULL, NULL, NULL WHERE EXISTS (SELECT FROM alive WHERE details ->> 'broker' IS NOT NULL);

-- name: lease_shards
-- Keeps the dispatcher's fair share, gives up the rest, and fills up from shards whose holder is gone.
WITH alive AS (
    SELECT name FROM duetime.processes WHERE service = 'dispatcher' AND expires_at > now()
), share AS (
    SELECT total / dispatchers + (rank < total % dispatchers)::integer AS size
    FROM (SELECT count(*) AS total FROM duetime.shards) AS shards,
         (SELECT greatest(count(*), 1) AS dispatchers, count(*) FILTER (WHERE name < :name) AS rank FROM alive) AS fleet
), wanted AS (
    SELECT shard FROM duetime.shards
    WHERE dispatcher = :name OR dispatcher IS NULL OR dispatcher NOT IN (SELECT name FROM alive)
    ORDER BY dispatcher IS DISTINCT FROM :name, shard LIMIT (SELECT size FROM share)
    FOR NO KEY UPDATE SKIP LOCKED  -- FOR UPDATE would skip a shard that an open `enqueue` keeps from being moved.
), moved AS (
    UPDATE duetime.shards SET dispatcher = CASE WHEN shard IN (SELECT shard FROM wanted) THEN :name END
    WHERE (dispatcher IS NOT DISTINCT FROM :name) <> (shard IN (SELECT shard FROM wanted))
)
SELECT shard FROM wanted;
