-- Automatic keys: one row for each request and shard, kept for an hour. See `jobs/auto_keys.py`.
CREATE TABLE duetime.auto_keys (
    digest     bytea PRIMARY KEY,                  -- It begins with the client's time, so rows arrive in order.
    created_at timestamptz NOT NULL DEFAULT now(),
    job_ids    bytea NOT NULL                      -- Of the request's jobs in this shard that have no key, end to end.
) WITH (
    autovacuum_vacuum_threshold = 20000,
    autovacuum_vacuum_scale_factor = 0.05,
    autovacuum_vacuum_cost_limit = 1000,
    vacuum_truncate = false
);

ALTER TABLE duetime.auto_keys ALTER job_ids SET STORAGE EXTERNAL;
CREATE INDEX auto_keys_by_age ON duetime.auto_keys (created_at);
