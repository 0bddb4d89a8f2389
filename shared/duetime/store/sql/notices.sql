-- name: notify
SELECT pg_notify('duetime', :notice), set_config('synchronous_commit', 'off', true);
