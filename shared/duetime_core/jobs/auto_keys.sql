-- name: read_auto_keys
SELECT digest, job_ids FROM duetime.auto_keys WHERE digest = ANY (:digests::bytea[]);

-- name: expire_auto_keys
WITH expired AS (
    DELETE FROM duetime.auto_keys
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM duetime.auto_keys WHERE created_at >= :after AND created_at < now() - :kept_for::interval
        ORDER BY created_at LIMIT :limit
        FOR UPDATE SKIP LOCKED
    ))
    RETURNING created_at
)
SELECT count(*), max(created_at) AS last, now() - :kept_for::interval AS until FROM expired;
