-- `job.complete`, which stores a job's outcome in its handler's own transaction.
--
-- The call locks nothing. The job's row is written, under its fence, only as the transaction commits, so a slow or
-- frozen one holds up no finish, no sweep and no later attempt. The job then ends as any other does, once its handler
-- has stopped, and `jobs/finishes.sql` makes it `done` whatever the attempt's own outcome is.

ALTER TABLE duetime.jobs ADD completion text;  -- The result that `job.complete` has committed, as JSON.

-- Calls that await their commit. The commit deletes its own row, so no other transaction ever sees one.
CREATE UNLOGGED TABLE duetime.completions (
    job_id uuid,
    fence  integer,
    result text NOT NULL,
    PRIMARY KEY (job_id, fence)
) WITH (autovacuum_vacuum_threshold = 2000, vacuum_truncate = false);

CREATE FUNCTION duetime.refuse_stale_attempt(job_id uuid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'Job % was completed already, or was taken back from this attempt. The transaction cannot commit.', job_id
        USING ERRCODE = 'DT010';
END
$$;

CREATE FUNCTION duetime.commit_completion() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET enable_indexscan = on SET jit = off AS $$
BEGIN
    UPDATE duetime.jobs SET completion = NEW.result
    WHERE id = NEW.job_id AND (fence = NEW.fence AND token IS NOT NULL AND completion IS NULL) IS TRUE;
    IF NOT FOUND THEN
        PERFORM duetime.refuse_stale_attempt(NEW.job_id);
    END IF;
    -- Not by its key: reading the index would make SERIALIZABLE transactions of different jobs conflict.
    DELETE FROM duetime.completions WHERE ctid = NEW.ctid;
    RETURN NULL;
END
$$;

REVOKE EXECUTE ON FUNCTION duetime.commit_completion FROM PUBLIC;

CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON duetime.completions
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION duetime.commit_completion();

-- Also in a session that has turned triggers off with `session_replication_role`.
ALTER TABLE duetime.completions ENABLE ALWAYS TRIGGER at_commit;

-- The SDK asks for it first, and passes it to `complete`. With any driver, that shows whether they share a transaction.
CREATE FUNCTION duetime.transaction_id() RETURNS text
LANGUAGE sql
RETURN pg_catalog.pg_current_xact_id()::text;

-- `result` is a JSON string that holds the result's JSON, so that only ASCII passes the client's encoding.
CREATE FUNCTION duetime.complete(job_id uuid, job_fence integer, result json, transaction_id text) RETURNS void
LANGUAGE plpgsql STRICT SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
SET enable_seqscan = off SET enable_indexscan = on SET jit = off AS $$
DECLARE
    caller name := coalesce(nullif(current_setting('role'), 'none'), session_user);
    job record;
BEGIN
    PERFORM duetime.require_right_to_enqueue();
    IF transaction_id <> duetime.transaction_id() THEN
        RAISE 'connection: it is in no transaction, so your other writes have committed on their own. '
            'Begin one before them, such as with `atomic()` or `transaction()`.' USING ERRCODE = 'DT011';
    ELSIF octet_length(result #>> '{}') > 64 * 1024 THEN
        RAISE program_limit_exceeded USING COLUMN = 'result', MESSAGE = 'result: it is over the limit of 64 KiB.';
    END IF;

    SELECT owner, fence = job_fence AND token IS NOT NULL AND completion IS NULL AS is_current INTO job
    FROM duetime.jobs WHERE id = job_id;
    IF NOT FOUND AND NOT EXISTS (SELECT FROM duetime.all_jobs WHERE id = job_id) THEN
        RAISE 'Job % is in another database than this connection''s, %. `job.complete` needs the job''s own.',
            job_id, to_json(current_database()) USING ERRCODE = 'DT002';
    ELSIF job.is_current IS NOT TRUE THEN
        PERFORM duetime.refuse_stale_attempt(job_id);
    ELSIF NOT duetime.owners_of(caller) && ARRAY[job.owner, '*'] THEN
        RAISE 'owner: the database role % may complete only the jobs of %. `duetime roles bind` changes that.',
            to_json(caller), to_json(duetime.owners_of(caller)) USING ERRCODE = 'DT003', COLUMN = 'owner';
    END IF;

    SET CONSTRAINTS duetime.at_commit DEFERRED;  -- The caller may have made all constraints immediate.
    INSERT INTO duetime.completions VALUES (job_id, job_fence, duetime.checked_payload((result #>> '{}')::json))
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        RAISE 'Job % was completed already in this transaction, which now cannot commit. Call `job.complete` once.',
            job_id USING ERRCODE = 'DT010';
    END IF;
END
$$;

GRANT EXECUTE ON FUNCTION duetime.transaction_id, duetime.complete TO PUBLIC;
