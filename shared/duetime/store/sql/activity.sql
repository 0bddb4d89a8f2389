-- name: add_activity
-- It feeds charts, so its commit does not wait for the disk.
WITH forgotten AS (
    DELETE FROM duetime.activity AS a
    USING (
        SELECT ctid FROM duetime.activity WHERE at < :forget_before ORDER BY at LIMIT 1000 FOR UPDATE SKIP LOCKED
    ) AS old
    WHERE a.ctid = ANY (ARRAY[old.ctid])
), added AS (
    INSERT INTO duetime.activity AS a (at, counter, count)
    SELECT :at, * FROM unnest(:counters::text[], :counts::bigint[]) ORDER BY 2
    ON CONFLICT (at, counter) DO UPDATE SET count = a.count + excluded.count
)
SELECT set_config('synchronous_commit', 'off', true);

-- name: read_activity
SELECT at, counter, count FROM duetime.activity WHERE at >= :since AND at < :until;
