
-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA duetime;


CREATE TYPE duetime.new_job AS (
	id uuid,
	at timestamp with time zone,
	delay interval,
	owner text,
	traceparent text,
	key text,
	digest bytea,
	fingerprint bytea,
	type text,
	payload text,
	queue text,
	urgency text,
	timeout double precision,
	max_attempts integer,
	backoff_initial double precision,
	backoff_max double precision,
	expires_after double precision
);


CREATE FUNCTION duetime.canonical_json(item json) RETURNS text
    LANGUAGE plpgsql
    AS $$
BEGIN
    CASE json_typeof(item)
    WHEN 'object' THEN
        RETURN (
            SELECT '{' || coalesce(string_agg(to_json(key) || ':' || duetime.canonical_json(value), ',' ORDER BY key), '') || '}'
            FROM (SELECT DISTINCT ON (1) key COLLATE "C", value FROM json_each(item) WITH ORDINALITY
                  ORDER BY 1, ordinality DESC) AS members
        );
    WHEN 'array' THEN
        RETURN (
            SELECT '[' || coalesce(string_agg(duetime.canonical_json(value), ',' ORDER BY ordinality), '') || ']'
            FROM json_array_elements(item) WITH ORDINALITY
        );
    WHEN 'string' THEN
        RETURN to_json(item #>> '{}');
    WHEN 'number' THEN
        RETURN CASE WHEN item::text ~ '[.eE]' THEN '{".":"' || item || '"}' WHEN item::text = '-0' THEN '0' ELSE item::text END;
    ELSE
        RETURN item;
    END CASE;
END
$$;


CREATE FUNCTION duetime.canonical_payload(payload text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
BEGIN
    IF payload ~ '[0-9]{255}' AND regexp_replace(payload, '"([^"\\]|\\.)*"', '', 'g')
            ~ '(^|[^-+.eE0-9])[-0-9]([0-9]{100}){43}[0-9]*($|[^.eE0-9])' THEN
        RETURN to_json(payload);  -- An integer with more digits than Python reads.
    END IF;
    payload := replace(replace(replace(payload, '\\', '\u005c'), '\u0001', '\u0001\u0002'), '\u0000', '\u0001\u0001');
    payload := replace(duetime.canonical_json(payload::json), '\\', chr(1));
    RETURN replace(replace(replace(payload, '\u0001\u0001', '\u0000'), '\u0001\u0002', '\u0001'), chr(1), '\\');
END
$_$;


CREATE FUNCTION duetime.canonical_seconds(seconds numeric) RETURNS text
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (seconds IS NULL) THEN 'null'::text WHEN (seconds = trunc(seconds)) THEN ((trunc(seconds))::text || '.0'::text) WHEN (seconds < 0.00001) THEN ((trunc((seconds * (1000000)::numeric)))::text || 'e-6'::text) ELSE (trim_scale(seconds))::text END;


CREATE FUNCTION duetime.check_name(field text, value text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (length(value) BETWEEN 1 AND 255) IS NOT TRUE THEN
        PERFORM duetime.refuse(field, value, 'must have 1 to 255 characters.');
    ELSIF value ~ '[\u0001-\u001f\u007f]' THEN
        PERFORM duetime.refuse(field, value, 'has a control character. Leave it out.');
    END IF;
END
$$;


CREATE FUNCTION duetime.checked_payload(payload json) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    trimmed text := btrim(coalesce(payload::text, 'null'), E' \t\r\n');
    -- Without the escapes that could pass for the start of another, or for the end of a string.
    plain text := replace(replace(trimmed, '\\', '_'), '\"', '_');
BEGIN
    IF octet_length(trimmed) > 256 * 1024 THEN
        RAISE program_limit_exceeded USING COLUMN = 'payload', MESSAGE = format(
            'payload: %s bytes is over the limit of 256 KiB. Store it elsewhere and pass its id.', octet_length(trimmed));
    END IF;
    IF regexp_replace(plain, '\\ud[89ab]..\\ud[c-f]..', '', 'gi') ~* '\\ud[89a-f]' THEN
        PERFORM duetime.refuse('payload', NULL, 'a \ud800-\udfff escape lacks its pair, and is no character.');
    END IF;
    IF length(plain) - length(translate(plain, '[{', '')) > 64 AND EXISTS (
        SELECT FROM (
            SELECT sum(CASE WHEN bracket IN ('[', '{') THEN 1 ELSE -1 END) OVER (ORDER BY place) AS depth
            FROM string_to_table(regexp_replace(plain, '"[^"]*"|[^][{}"]+', '', 'g'), NULL)
                WITH ORDINALITY AS brackets (bracket, place)
        ) AS depths WHERE depth > 64
    ) THEN
        PERFORM duetime.refuse('payload', NULL, 'it is nested more than 64 levels deep. Flatten it.');
    END IF;
    RETURN trimmed;
END
$$;


CREATE FUNCTION duetime.checked_seconds(field text, value interval, may_be_zero boolean) RETURNS numeric
    LANGUAGE plpgsql STRICT
    AS $$
DECLARE
    seconds numeric := extract(epoch FROM value);
    problem text := CASE
        WHEN extract(year FROM value) <> 0 OR extract(month FROM value) <> 0
            THEN 'is ambiguous, as months and years vary in length. Use days.'
        WHEN seconds < 0 THEN 'is negative. Give a duration of zero or more.'
        WHEN seconds > 36525 * 86400::numeric THEN 'is over 100 years. Give a shorter duration.'
        WHEN seconds = 0 AND NOT may_be_zero THEN 'must be longer than zero.'
    END;
BEGIN
    IF problem IS NOT NULL THEN
        PERFORM duetime.refuse(field, value::text, problem);
    END IF;
    RETURN seconds;
END
$$;


CREATE FUNCTION duetime.drop_partition(day date) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET lock_timeout TO '50ms'
    AS $$
BEGIN
    EXECUTE format('DROP TABLE IF EXISTS duetime.%I', 'history_' || to_char(day, 'YYYYMMDD'));
END
$$;


CREATE FUNCTION duetime.enqueue(type text, payload json DEFAULT NULL::json, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, delay interval DEFAULT NULL::interval, jitter interval DEFAULT NULL::interval, expires_after interval DEFAULT NULL::interval, key text DEFAULT NULL::text, queue text DEFAULT 'default'::text, urgency text DEFAULT 'normal'::text, timeout interval DEFAULT '00:15:00'::interval, max_attempts integer DEFAULT 20, backoff_initial interval DEFAULT NULL::interval, backoff_max interval DEFAULT NULL::interval, owner text DEFAULT 'default'::text, traceparent text DEFAULT NULL::text, report_conflict boolean DEFAULT false, OUT id uuid, OUT outcome text) RETURNS record
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "TimeZone" TO 'UTC'
    SET standard_conforming_strings TO 'on'
    SET enable_seqscan TO 'off'
    SET enable_indexscan TO 'on'
    SET jit TO 'off'
    AS $_$
DECLARE
    -- Not now(), which in a long transaction would make a delayed job early.
    called_at timestamptz := clock_timestamp();
    payload_text text := duetime.checked_payload(payload);
    delay_s numeric := coalesce(duetime.checked_seconds('delay', delay, true), 0);
    jitter_s numeric := coalesce(duetime.checked_seconds('jitter', jitter, true), 0);
    expires_s numeric := duetime.checked_seconds('expires_after', expires_after, false);
    timeout_s numeric := duetime.checked_seconds('timeout', timeout, false);
    initial_s numeric := duetime.checked_seconds('backoff_initial', backoff_initial, true);
    max_s numeric := duetime.checked_seconds('backoff_max', backoff_max, true);
    due timestamptz := coalesce(run_at, called_at) + make_interval(secs => delay_s + random() * jitter_s);
    key_digest bytea := duetime.key_digest(owner, type, key);
    request bytea;
    shard smallint;
BEGIN
    PERFORM duetime.check_name('type', type), duetime.check_name('owner', owner);
    IF key IS NOT NULL THEN
        PERFORM duetime.check_name('key', key);
    END IF;
    IF type LIKE '%/%' THEN
        PERFORM duetime.refuse('type', type, 'has a ''/'', which a type may not. Use ''.'' or ''_''.');
    ELSIF type LIKE 'duetime.%' AND type NOT IN ('duetime.echo', 'duetime.http', 'duetime.command') THEN
        PERFORM duetime.refuse('type', type, 'is not built in, and types in ''duetime.'' are reserved.');
    ELSIF (queue COLLATE "C" ~ '^[a-z0-9_-]{1,64}$') IS NOT TRUE THEN
        PERFORM duetime.refuse('queue', queue, 'must be 1 to 64 characters from a-z, 0-9, ''_'' and ''-''.');
    ELSIF (urgency COLLATE "C" ~* '^\s*(high|normal|low)\s*$') IS NOT TRUE THEN
        PERFORM duetime.refuse('urgency', urgency, 'must be one of: high, normal, low.');
    ELSIF (max_attempts BETWEEN 1 AND 1000000) IS NOT TRUE THEN
        PERFORM duetime.refuse('max_attempts', max_attempts::text, 'must be between 1 and 1,000,000.');
    ELSIF run_at IS NOT NULL AND delay IS NOT NULL THEN
        PERFORM duetime.refuse('delay', NULL, 'give `run_at` or `delay`, not both.');
    ELSIF run_at NOT BETWEEN '1970-01-01' AND called_at + interval '36525 days' THEN
        PERFORM duetime.refuse('run_at', run_at::text, 'must be between 1970 and 100 years from now.');
    ELSIF max_s < initial_s THEN
        PERFORM duetime.refuse('backoff_max', backoff_max::text, 'is shorter than `backoff_initial`. Swap them.');
    END IF;
    urgency := substring(lower(urgency COLLATE "C") FROM '[a-z]+');
    initial_s := coalesce(initial_s, least(1, max_s));
    max_s := coalesce(max_s, greatest(3600, initial_s));
    IF traceparent COLLATE "C" !~ '^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$' THEN
        traceparent := NULL;  -- As its standard asks.
    END IF;

    shard := duetime.local_shard(key_digest);
    PERFORM duetime.require_settled(shard);
    id := duetime.new_id(called_at, shard);

    IF key IS NOT NULL THEN
        request := substring(sha256(convert_to(format(
            '[%s,%s,["%s","%s",%s,%s,%s,%s,%s],[%s,%s,%s]]',
            to_json(type), duetime.canonical_payload(payload_text), queue, urgency,
            duetime.canonical_seconds(timeout_s), max_attempts, duetime.canonical_seconds(initial_s),
            duetime.canonical_seconds(max_s), duetime.canonical_seconds(expires_s),
            coalesce(replace(to_char(run_at, '\"YYYY-MM-DD"T"HH24:MI:SS.US"Z"\"'), '.000000', ''), 'null'),
            duetime.canonical_seconds(delay_s), duetime.canonical_seconds(jitter_s)), 'UTF8')) FOR 16);
        LOOP  -- A cancel may free the key between the two statements.
            INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES (key_digest, id, request)
            ON CONFLICT DO NOTHING;
            EXIT WHEN FOUND;
            FOR id, outcome IN
                SELECT job_id, CASE WHEN fingerprint = request THEN 'existing' ELSE 'conflict' END
                FROM duetime.keys WHERE digest = key_digest
            LOOP
                IF outcome = 'conflict' AND report_conflict IS NOT TRUE THEN
                    RAISE unique_violation USING COLUMN = 'key', MESSAGE = format(
                        'key: %s belongs to job %s, which another request made. Use a new key.', to_json(key), id);
                END IF;
                RETURN;
            END LOOP;
            id := duetime.new_id(called_at, shard);
        END LOOP;
    END IF;

    INSERT INTO duetime.jobs (id, run_at, scheduled_for, created_at, expires_at, owner, traceparent, key, type, payload,
                              queue, urgency, timeout, max_attempts, backoff_initial, backoff_max, expires_after)
    VALUES (id, due, due, called_at, due + make_interval(secs => expires_s), owner, traceparent, key, type, payload_text,
            queue, urgency, timeout_s, max_attempts, initial_s, max_s, expires_s);
    -- The insert may have waited out a move. From here on its lock makes a move wait, and take this job along.
    PERFORM duetime.require_settled(shard);
    outcome := 'created';
END
$_$;


CREATE FUNCTION duetime.key_digest(owner text, type text, key text) RETURNS bytea
    LANGUAGE sql STABLE PARALLEL SAFE
    RETURN SUBSTRING(sha256(convert_to(((((owner || '
'::text) || type) || '
'::text) || key), 'UTF8'::name)) FROM 1 FOR 16);


CREATE FUNCTION duetime.local_shard(digest bytea) RETURNS smallint
    LANGUAGE plpgsql
    AS $$
DECLARE
    held smallint[] := ARRAY(SELECT shard FROM duetime.shards);
BEGIN
    IF cardinality(held) = 0 THEN
        RAISE 'This database holds none of Duetime''s shards, so it takes no jobs. Submit through the API.'
            USING ERRCODE = 'DT002';
    ELSIF digest IS NULL THEN
        RETURN held[1 + floor(random() * cardinality(held))];
    ELSIF cardinality(held) < 64 THEN
        RAISE 'key: this database holds % of Duetime''s 64 shards, and a key may belong in another. '
            'Leave the key out, or submit through the API.', cardinality(held) USING ERRCODE = 'DT002', COLUMN = 'key';
    END IF;
    RETURN get_byte(digest, 15) % 64;
END
$$;


CREATE FUNCTION duetime.make_partitions(first_day date, last_day date) RETURNS integer
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'pg_catalog', 'pg_temp'
    SET "TimeZone" TO 'UTC'
    AS $$
DECLARE
    day timestamptz;
    name text;
    made integer := 0;
BEGIN
    FOR day IN SELECT generate_series(first_day, last_day, '1 day') LOOP
        name := 'history_' || to_char(day, 'YYYYMMDD');
        CONTINUE WHEN to_regclass('duetime.' || name) IS NOT NULL;
        LOCK TABLE ONLY duetime.history IN SHARE UPDATE EXCLUSIVE MODE;
        CONTINUE WHEN to_regclass('duetime.' || name) IS NOT NULL;
        -- CREATE ... PARTITION OF would queue behind any reader, and inserts behind it. ATTACH does not.
        EXECUTE format('CREATE TABLE duetime.%I (LIKE duetime.history)', name);
        EXECUTE format('ALTER TABLE duetime.history ATTACH PARTITION duetime.%I FOR VALUES FROM (%L) TO (%L)',
                       name, day, day + interval '1 day');
        made := made + 1;
    END LOOP;
    RETURN made;
END
$$;


CREATE FUNCTION duetime.new_id(at timestamp with time zone, shard integer) RETURNS uuid
    LANGUAGE plpgsql
    AS $$
DECLARE
    microseconds bigint := extract(epoch FROM at) * 1000000;
    noise bytea := substring(uuid_send(gen_random_uuid()) FROM 9);  -- It begins with the variant's bits.
BEGIN
    RETURN encode(
        int8send((microseconds / 1000) << 16 | (7 << 12) | microseconds % 1000 * 4)
        || set_byte(noise, 7, get_byte(noise, 7) & 192 | shard), 'hex');
END
$$;


CREATE FUNCTION duetime.refuse(field text, value text, problem text) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF length(value) > 80 THEN
        value := left(value, 60) || '...';
    END IF;
    RAISE invalid_parameter_value USING
        MESSAGE = field || ': ' || concat_ws(' ', to_json(value), problem), COLUMN = field;
END
$$;


CREATE FUNCTION duetime.require_settled(wanted smallint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF EXISTS (SELECT FROM duetime.installation WHERE next_map IS NOT NULL)
            OR NOT EXISTS (SELECT FROM duetime.shards WHERE shard = wanted) THEN
        RAISE 'Duetime''s shards are being moved. Try again once `duetime shards rebalance` has finished.'
            USING ERRCODE = 'DT002';
    END IF;
END
$$;


CREATE FUNCTION duetime.require_shards(wanted smallint[]) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF NOT wanted <@ ARRAY(SELECT shard FROM duetime.shards) THEN
        RAISE 'this database does not hold every one of the shards %', wanted USING ERRCODE = 'DT001';
    END IF;
    RETURN true;
END
$$;


CREATE FUNCTION duetime.shard_of(id uuid) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (get_byte(uuid_send(id), 15) % 64);


SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE duetime.activity (
    at timestamp with time zone NOT NULL,
    counter text NOT NULL COLLATE pg_catalog."C",
    count bigint NOT NULL
)
WITH (fillfactor='50', autovacuum_vacuum_threshold='2000', autovacuum_vacuum_scale_factor='0');


CREATE TABLE duetime.dead_jobs (
    id uuid NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    started_at timestamp with time zone,
    first_started_at timestamp with time zone,
    schedule_id uuid,
    fence integer NOT NULL,
    attempt integer NOT NULL,
    max_attempts integer NOT NULL,
    status text NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    owner text NOT NULL,
    key text,
    executor text,
    traceparent text,
    payload text NOT NULL,
    result text,
    error text,
    attempts jsonb[]
);


CREATE TABLE duetime.history (
    id uuid NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    started_at timestamp with time zone,
    first_started_at timestamp with time zone,
    schedule_id uuid,
    fence integer NOT NULL,
    attempt integer NOT NULL,
    max_attempts integer NOT NULL,
    status text NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    owner text NOT NULL,
    key text,
    executor text,
    traceparent text,
    payload text NOT NULL,
    result text,
    error text,
    attempts jsonb[]
)
PARTITION BY RANGE (finished_at);


CREATE TABLE duetime.jobs (
    id uuid NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    started_at timestamp with time zone,
    first_started_at timestamp with time zone,
    expires_at timestamp with time zone,
    token bigint,
    schedule_id uuid,
    fence integer DEFAULT 0 NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    max_attempts integer NOT NULL,
    claimed boolean DEFAULT false NOT NULL,
    interrupted boolean DEFAULT false NOT NULL,
    awaited boolean DEFAULT false NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    owner text NOT NULL,
    key text,
    executor text,
    traceparent text,
    payload text NOT NULL,
    error text,
    attempts jsonb[]
)
WITH (fillfactor='45', autovacuum_vacuum_threshold='20000', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_insert_threshold='-1', autovacuum_vacuum_cost_limit='1000', autovacuum_analyze_threshold='2000000000', vacuum_truncate='false');


CREATE VIEW duetime.all_jobs AS
 SELECT 'live'::text AS place,
    jobs.id,
    jobs.run_at,
    jobs.scheduled_for,
    jobs.created_at,
    NULL::timestamp with time zone AS finished_at,
    jobs.timeout,
    jobs.backoff_initial,
    jobs.backoff_max,
    jobs.expires_after,
    jobs.started_at,
    jobs.first_started_at,
    jobs.schedule_id,
    jobs.fence,
    jobs.attempt,
    jobs.max_attempts,
        CASE
            WHEN (jobs.token IS NULL) THEN 'waiting'::text
            ELSE 'running'::text
        END AS status,
    jobs.queue,
    jobs.urgency,
    jobs.type,
    jobs.owner,
    jobs.key,
    jobs.executor,
    jobs.traceparent,
    jobs.payload,
    NULL::text AS result,
    jobs.error,
    jobs.attempts
   FROM duetime.jobs
UNION ALL
 SELECT 'history'::text AS place,
    history.id,
    history.run_at,
    history.scheduled_for,
    history.created_at,
    history.finished_at,
    history.timeout,
    history.backoff_initial,
    history.backoff_max,
    history.expires_after,
    history.started_at,
    history.first_started_at,
    history.schedule_id,
    history.fence,
    history.attempt,
    history.max_attempts,
    history.status,
    history.queue,
    history.urgency,
    history.type,
    history.owner,
    history.key,
    history.executor,
    history.traceparent,
    history.payload,
    history.result,
    history.error,
    history.attempts
   FROM duetime.history
UNION ALL
 SELECT 'dead'::text AS place,
    dead_jobs.id,
    dead_jobs.run_at,
    dead_jobs.scheduled_for,
    dead_jobs.created_at,
    dead_jobs.finished_at,
    dead_jobs.timeout,
    dead_jobs.backoff_initial,
    dead_jobs.backoff_max,
    dead_jobs.expires_after,
    dead_jobs.started_at,
    dead_jobs.first_started_at,
    dead_jobs.schedule_id,
    dead_jobs.fence,
    dead_jobs.attempt,
    dead_jobs.max_attempts,
    dead_jobs.status,
    dead_jobs.queue,
    dead_jobs.urgency,
    dead_jobs.type,
    dead_jobs.owner,
    dead_jobs.key,
    dead_jobs.executor,
    dead_jobs.traceparent,
    dead_jobs.payload,
    dead_jobs.result,
    dead_jobs.error,
    dead_jobs.attempts
   FROM duetime.dead_jobs;


CREATE TABLE duetime.api_keys (
    id text NOT NULL,
    hash bytea NOT NULL,
    owner text NOT NULL,
    role text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone,
    CONSTRAINT api_keys_role_check CHECK ((role = ANY (ARRAY['read'::text, 'write'::text, 'admin'::text])))
);


CREATE TABLE duetime.history_20241225 (
    id uuid NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    started_at timestamp with time zone,
    first_started_at timestamp with time zone,
    schedule_id uuid,
    fence integer NOT NULL,
    attempt integer NOT NULL,
    max_attempts integer NOT NULL,
    status text NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    owner text NOT NULL,
    key text,
    executor text,
    traceparent text,
    payload text NOT NULL,
    result text,
    error text,
    attempts jsonb[]
);


CREATE TABLE duetime.history_20241226 (
    id uuid NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    started_at timestamp with time zone,
    first_started_at timestamp with time zone,
    schedule_id uuid,
    fence integer NOT NULL,
    attempt integer NOT NULL,
    max_attempts integer NOT NULL,
    status text NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    owner text NOT NULL,
    key text,
    executor text,
    traceparent text,
    payload text NOT NULL,
    result text,
    error text,
    attempts jsonb[]
);


CREATE TABLE duetime.history_20241227 (
    id uuid NOT NULL,
    run_at timestamp with time zone NOT NULL,
    scheduled_for timestamp with time zone NOT NULL,
    created_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    started_at timestamp with time zone,
    first_started_at timestamp with time zone,
    schedule_id uuid,
    fence integer NOT NULL,
    attempt integer NOT NULL,
    max_attempts integer NOT NULL,
    status text NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    owner text NOT NULL,
    key text,
    executor text,
    traceparent text,
    payload text NOT NULL,
    result text,
    error text,
    attempts jsonb[]
);


CREATE TABLE duetime.installation (
    only_row boolean DEFAULT true NOT NULL,
    id uuid,
    database_id uuid NOT NULL,
    shard_map uuid[],
    map_version integer,
    names jsonb,
    next_map uuid[],
    tzdata text,
    CONSTRAINT installation_only_row_check CHECK (only_row)
);


CREATE TABLE duetime.keys (
    digest bytea NOT NULL,
    job_id uuid NOT NULL,
    fingerprint bytea NOT NULL
);


CREATE TABLE duetime.lanes (
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C"
);


CREATE TABLE duetime.leases (
    token bigint NOT NULL,
    renewed_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    job_ids uuid[] NOT NULL,
    released uuid[] DEFAULT '{}'::uuid[] NOT NULL
)
WITH (autovacuum_vacuum_threshold='2000', autovacuum_vacuum_scale_factor='0', vacuum_truncate='false');
ALTER TABLE ONLY duetime.leases ALTER COLUMN job_ids SET STORAGE EXTERNAL;


CREATE TABLE duetime.migrations (
    version integer NOT NULL,
    name text NOT NULL,
    usable_from integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);


CREATE TABLE duetime.processes (
    name text NOT NULL,
    service text NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    details jsonb NOT NULL,
    CONSTRAINT processes_service_check CHECK ((service = ANY (ARRAY['api'::text, 'dispatcher'::text, 'executor'::text])))
)
WITH (fillfactor='20');


CREATE TABLE duetime.queues (
    name text NOT NULL COLLATE pg_catalog."C",
    paused boolean NOT NULL,
    changed_at timestamp with time zone NOT NULL
);


CREATE TABLE duetime.schedule_progress (
    id uuid NOT NULL,
    next_slot timestamp with time zone,
    watched_from timestamp with time zone NOT NULL,
    last_slot timestamp with time zone,
    wake_at timestamp with time zone,
    silent_at timestamp with time zone,
    last_start_at timestamp with time zone,
    last_finish_at timestamp with time zone,
    last_success_at timestamp with time zone,
    open_from uuid,
    paused_at timestamp with time zone,
    pauses timestamp with time zone[],
    skipping_from timestamp with time zone,
    skipping_for text,
    triggered boolean NOT NULL,
    error text
)
WITH (fillfactor='85', autovacuum_vacuum_threshold='20000', autovacuum_vacuum_scale_factor='0.1', autovacuum_vacuum_cost_limit='1000');


CREATE TABLE duetime.schedules (
    id uuid NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    start_at timestamp with time zone,
    end_at timestamp with time zone,
    misfire_grace double precision NOT NULL,
    spread double precision NOT NULL,
    alert_after double precision,
    timeout double precision,
    backoff_initial double precision NOT NULL,
    backoff_max double precision NOT NULL,
    expires_after double precision,
    max_attempts integer NOT NULL,
    owner text NOT NULL,
    name text COLLATE pg_catalog."C",
    fingerprint bytea NOT NULL,
    spec text NOT NULL,
    time_zone text NOT NULL,
    on_gap text NOT NULL,
    on_repeat text NOT NULL,
    misfire text NOT NULL,
    overlap text NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    urgency text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    payload text NOT NULL
);


CREATE TABLE duetime.shards (
    shard smallint NOT NULL,
    dispatcher text,
    CONSTRAINT shards_shard_check CHECK (((shard >= 0) AND (shard <= 63)))
);


CREATE TABLE duetime.skips (
    schedule_id uuid NOT NULL,
    first_slot timestamp with time zone NOT NULL,
    last_slot timestamp with time zone NOT NULL,
    recorded_at timestamp with time zone DEFAULT now() NOT NULL,
    count bigint NOT NULL,
    reason text NOT NULL
);


CREATE TABLE duetime.wakeups (
    ended_at timestamp with time zone DEFAULT now() NOT NULL,
    job_id uuid NOT NULL,
    schedule_id uuid NOT NULL
)
WITH (autovacuum_vacuum_threshold='2000', autovacuum_vacuum_scale_factor='0', vacuum_truncate='false');


ALTER TABLE ONLY duetime.history ATTACH PARTITION duetime.history_20241225 FOR VALUES FROM ('2024-12-25 00:00:00+00') TO ('2024-12-26 00:00:00+00');


ALTER TABLE ONLY duetime.history ATTACH PARTITION duetime.history_20241226 FOR VALUES FROM ('2024-12-26 00:00:00+00') TO ('2024-12-27 00:00:00+00');


ALTER TABLE ONLY duetime.history ATTACH PARTITION duetime.history_20241227 FOR VALUES FROM ('2024-12-27 00:00:00+00') TO ('2024-12-28 00:00:00+00');


INSERT INTO duetime.api_keys (id, hash, owner, role, created_at, revoked_at) VALUES ('dt_da1e12dd2f29', '\x6a4e59e4ceb5673501c8066098f8543b134c97748073b04c00df1bfa7ddfb74c', 'shop', 'read', '2024-12-25 08:01:49.700751+00', NULL);
INSERT INTO duetime.api_keys (id, hash, owner, role, created_at, revoked_at) VALUES ('dt_1e63e587f3f0', '\x6d6d5755e107dd3efd19ddca618b32a83002620c7c9541f521b154328c2494ed', 'shop', 'write', '2024-12-25 08:01:49.702892+00', NULL);
INSERT INTO duetime.api_keys (id, hash, owner, role, created_at, revoked_at) VALUES ('dt_cdbcedb9ba90', '\x331e79b25390eb9e74c6c05a7385b95012303acece450bbe0705b1e32ee2e82b', 'shop', 'admin', '2024-12-25 08:01:49.703824+00', NULL);
INSERT INTO duetime.api_keys (id, hash, owner, role, created_at, revoked_at) VALUES ('dt_9290309c1643', '\x5364c13ef741e4c79df00073d8e3d9a3a16bc73fe4e4b25866ebf3e9388dcae8', 'shop', 'admin', '2024-12-25 08:01:49.704574+00', '2024-12-25 08:01:49.707353+00');


INSERT INTO duetime.dead_jobs (id, run_at, scheduled_for, created_at, finished_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, schedule_id, fence, attempt, max_attempts, status, queue, urgency, type, owner, key, executor, traceparent, payload, result, error, attempts) VALUES ('0193fcd6-2538-7f6c-8ccf-5d2abd9c792f', '2024-12-25 08:01:52.953521+00', '2024-12-25 08:01:52.953521+00', '2024-12-25 08:01:52.953521+00', '2024-12-25 08:01:52.985103+00', 900, 1, 3600, NULL, '2024-12-25 08:01:52.95687+00', '2024-12-25 08:01:52.95687+00', NULL, 1, 1, 1, 'dead', 'default', 'normal', 'fail', 'shop', 'dead', 'vm-18377-d6f6', NULL, '2', NULL, 'RuntimeError: attempt 1 went wrong

Traceback (most recent call last):
  File "tests/support/handlers.py", line 67, in fail
    raise RuntimeError(f"attempt {job.attempt} went wrong")
RuntimeError: attempt 1 went wrong', '{"{\"error\": \"RuntimeError: attempt 1 went wrong\\n\\nTraceback (most recent call last):\\n  File \\\"tests/support/handlers.py\\\", line 67, in fail\\n    raise RuntimeError(f\\\"attempt {job.attempt} went wrong\\\")\\nRuntimeError: attempt 1 went wrong\", \"attempt\": 1, \"outcome\": \"failed\", \"executor\": \"vm-18377-d6f6\", \"started_at\": \"2024-12-25T08:01:52.95687+00:00\", \"finished_at\": \"2024-12-25T08:01:52.985103+00:00\"}"}');


INSERT INTO duetime.history_20241225 (id, run_at, scheduled_for, created_at, finished_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, schedule_id, fence, attempt, max_attempts, status, queue, urgency, type, owner, key, executor, traceparent, payload, result, error, attempts) VALUES ('0193fcd6-2513-7000-bffc-59aa5175c48e', '2024-12-25 08:01:52.915+00', '2024-12-25 08:01:52.915+00', '2024-12-25 08:01:52.43227+00', '2024-12-25 08:01:52.922413+00', 900, 1, 3600, NULL, '2024-12-25 08:01:52.915843+00', '2024-12-25 08:01:52.915843+00', '0193fcd6-21bc-7068-93cb-6ea70a3a6d4e', 1, 1, 20, 'done', 'default', 'normal', 'note', 'shop', NULL, 'vm-18377-d6f6', NULL, 'null', NULL, NULL, NULL);
INSERT INTO duetime.history_20241225 (id, run_at, scheduled_for, created_at, finished_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, schedule_id, fence, attempt, max_attempts, status, queue, urgency, type, owner, key, executor, traceparent, payload, result, error, attempts) VALUES ('0193fcd6-252d-7944-87a1-7fa021ddd23d', '2024-12-25 08:01:52.971891+00', '2024-12-25 08:01:52.946776+00', '2024-12-25 08:01:52.946776+00', '2024-12-25 08:01:52.976642+00', 900, 0.01, 3600, NULL, '2024-12-25 08:01:52.97265+00', '2024-12-25 08:01:52.951943+00', NULL, 2, 2, 20, 'done', 'default', 'normal', 'fail', 'shop', 'done', 'vm-18377-d6f6', NULL, '2', '"at last"', NULL, '{"{\"error\": \"RuntimeError: attempt 1 went wrong\\n\\nTraceback (most recent call last):\\n  File \\\"tests/support/handlers.py\\\", line 67, in fail\\n    raise RuntimeError(f\\\"attempt {job.attempt} went wrong\\\")\\nRuntimeError: attempt 1 went wrong\", \"attempt\": 1, \"outcome\": \"failed\", \"executor\": \"vm-18377-d6f6\", \"started_at\": \"2024-12-25T08:01:52.951943+00:00\", \"finished_at\": \"2024-12-25T08:01:52.963734+00:00\"}"}');
INSERT INTO duetime.history_20241225 (id, run_at, scheduled_for, created_at, finished_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, schedule_id, fence, attempt, max_attempts, status, queue, urgency, type, owner, key, executor, traceparent, payload, result, error, attempts) VALUES ('0193fcd6-2546-7084-9927-ba1d42302c31', '2024-12-25 09:01:52.966557+00', '2024-12-25 09:01:52.966557+00', '2024-12-25 08:01:52.966557+00', '2024-12-25 08:01:53.003008+00', 900, 1, 3600, NULL, NULL, NULL, NULL, 0, 0, 20, 'cancelled', 'default', 'normal', 'note', 'shop', 'cancelled', NULL, NULL, 'null', NULL, NULL, NULL);
INSERT INTO duetime.history_20241225 (id, run_at, scheduled_for, created_at, finished_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, schedule_id, fence, attempt, max_attempts, status, queue, urgency, type, owner, key, executor, traceparent, payload, result, error, attempts) VALUES ('0193fcd6-253f-77dc-947e-8988143a3a60', '2024-12-25 08:01:52.959992+00', '2024-12-25 08:01:52.959992+00', '2024-12-25 08:01:52.959992+00', '2024-12-25 08:01:53.322044+00', 900, 1, 3600, 0.01, NULL, NULL, NULL, 0, 0, 20, 'skipped', 'unserved', 'normal', 'note', 'shop', 'skipped', NULL, NULL, 'null', NULL, 'It expired: it had not started in time.', NULL);


INSERT INTO duetime.installation (only_row, id, database_id, shard_map, map_version, names, next_map, tzdata) VALUES (true, 'bad510b4-c570-4aaf-ad62-e2ec2c6fbdea', '977c0472-5945-459b-a17d-e5d7ea5c64c4', '{977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4,977c0472-5945-459b-a17d-e5d7ea5c64c4}', 1, '{"977c0472-5945-459b-a17d-e5d7ea5c64c4": "127.0.0.1:17685/postgres"}', NULL, '2026f');


INSERT INTO duetime.jobs (id, run_at, scheduled_for, created_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, expires_at, token, schedule_id, fence, attempt, max_attempts, claimed, interrupted, awaited, queue, urgency, type, owner, key, executor, traceparent, payload, error, attempts) VALUES ('0193fcd6-2553-76f8-8f85-7f26c57ef61f', '2025-03-25 08:01:52.997902+00', '2024-12-25 08:01:52.980306+00', '2024-12-25 08:01:52.980306+00', 900, 1, 3600, NULL, '2024-12-25 08:01:52.98715+00', '2024-12-25 08:01:52.98715+00', NULL, NULL, NULL, 1, 1, 20, false, false, false, 'default', 'normal', 'retry', 'shop', 'retrying', 'vm-18377-d6f6', NULL, '"90 days"', 'Retry: rate limited

Traceback (most recent call last):
  File "tests/support/handlers.py", line 86, in retry_after
    raise Retry("rate limited", after=job.payload)
duetime.job.Retry: rate limited', '{"{\"error\": \"Retry: rate limited\\n\\nTraceback (most recent call last):\\n  File \\\"tests/support/handlers.py\\\", line 86, in retry_after\\n    raise Retry(\\\"rate limited\\\", after=job.payload)\\nduetime.job.Retry: rate limited\", \"attempt\": 1, \"outcome\": \"failed\", \"executor\": \"vm-18377-d6f6\", \"started_at\": \"2024-12-25T08:01:52.98715+00:00\", \"finished_at\": \"2024-12-25T08:01:52.997902+00:00\"}"}');
INSERT INTO duetime.jobs (id, run_at, scheduled_for, created_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, expires_at, token, schedule_id, fence, attempt, max_attempts, claimed, interrupted, awaited, queue, urgency, type, owner, key, executor, traceparent, payload, error, attempts) VALUES ('0193fcd6-254d-7428-8be8-378c0aa6dfa9', '2024-12-25 08:01:52.973811+00', '2024-12-25 08:01:52.973811+00', '2024-12-25 08:01:52.973811+00', 900, 1, 3600, NULL, '2024-12-25 08:01:52.975581+00', '2024-12-25 08:01:52.975581+00', NULL, 7202519254466221460, NULL, 1, 1, 20, false, false, false, 'default', 'normal', 'gate', 'shop', 'running', 'vm-18377-d6f6', NULL, '"saved"', NULL, NULL);
INSERT INTO duetime.jobs (id, run_at, scheduled_for, created_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, expires_at, token, schedule_id, fence, attempt, max_attempts, claimed, interrupted, awaited, queue, urgency, type, owner, key, executor, traceparent, payload, error, attempts) VALUES ('0193fcd6-2559-7528-8434-20bca9f47cbc', '2107-02-14 08:01:52.985815+00', '2107-02-14 08:01:52.985815+00', '2024-12-25 08:01:52.985815+00', NULL, 1, 3600, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 20, false, false, false, 'default', 'low', 'note', 'shop', 'later', NULL, NULL, 'null', NULL, NULL);
INSERT INTO duetime.jobs (id, run_at, scheduled_for, created_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, expires_at, token, schedule_id, fence, attempt, max_attempts, claimed, interrupted, awaited, queue, urgency, type, owner, key, executor, traceparent, payload, error, attempts) VALUES ('0193fcd6-255e-7e90-9f9e-24c8ef2dfc4a', '2024-12-25 08:01:52.99146+00', '2024-12-25 08:01:52.99146+00', '2024-12-25 08:01:52.99146+00', 900, 1, 3600, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 20, false, false, false, 'paused', 'normal', 'note', 'shop', 'paused', NULL, NULL, 'null', NULL, NULL);
INSERT INTO duetime.jobs (id, run_at, scheduled_for, created_at, timeout, backoff_initial, backoff_max, expires_after, started_at, first_started_at, expires_at, token, schedule_id, fence, attempt, max_attempts, claimed, interrupted, awaited, queue, urgency, type, owner, key, executor, traceparent, payload, error, attempts) VALUES ('0193fcd6-2564-7ac4-991d-a54fe433071c', '2024-12-25 08:02:22.997297+00', '2024-12-25 08:02:22.997297+00', '2024-12-25 08:01:52.997297+00', 900, 1, 3600, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 20, false, false, false, 'default', 'high', 'note', 'shop', 'due', NULL, NULL, '{"text":"Zoë''s \"order\" \\ \u0000 🎉","big":1180591620717411303424,"nothing":null}', NULL, NULL);


INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\x568065a7064b6b49c1ee654b7585713d', '0193fcd6-252d-7944-87a1-7fa021ddd23d', '\x11d7e4261df25523f5bbd7bea77fb725');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\xfb281081b6194323ebd0fd9c732b92ef', '0193fcd6-2538-7f6c-8ccf-5d2abd9c792f', '\x9d2533373ef5c55f1db0baed40e58633');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\xa6550e958e22a3f2fa3d9e5fbb800c60', '0193fcd6-253f-77dc-947e-8988143a3a60', '\xe1ba1ba3fec78e5d9a8c8fd4537843f1');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\x064dcaf06836baae939a725de9c6b269', '0193fcd6-254d-7428-8be8-378c0aa6dfa9', '\xc3e1cba529b0dfde34dfd76ed4b55f89');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\x4e38ffe0164c27df254018be02079e9f', '0193fcd6-2553-76f8-8f85-7f26c57ef61f', '\xc261095421a346f29ca884c842b772a5');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\xa1e1d11c483422d84e26c4bdb09af3fc', '0193fcd6-2559-7528-8434-20bca9f47cbc', '\x61fc98242d0b4792d086e1847d76b1ec');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\xb28c1754391fc8ec40837b529b8ec7ca', '0193fcd6-255e-7e90-9f9e-24c8ef2dfc4a', '\xc6938728fc56e0339b57d4be78e4dbf0');
INSERT INTO duetime.keys (digest, job_id, fingerprint) VALUES ('\xc976c5d105c7ad5e60f5b8d0ca8dcc5c', '0193fcd6-2564-7ac4-991d-a54fe433071c', '\xd7703fa63493bf24d616e3dc28cad066');


INSERT INTO duetime.lanes (queue, urgency) VALUES ('default', 'high');
INSERT INTO duetime.lanes (queue, urgency) VALUES ('default', 'low');
INSERT INTO duetime.lanes (queue, urgency) VALUES ('default', 'normal');


INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids, released) VALUES (8780257334029334305, '2024-12-25 08:01:52.915843+00', '2024-12-25 08:02:22.915843+00', '{0193fcd6-2513-7000-bffc-59aa5175c48e}', '{}');
INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids, released) VALUES (9120741853802352389, '2024-12-25 08:01:52.951943+00', '2024-12-25 08:02:22.951943+00', '{0193fcd6-252d-7944-87a1-7fa021ddd23d}', '{}');
INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids, released) VALUES (5890306343379901407, '2024-12-25 08:01:52.95687+00', '2024-12-25 08:02:22.95687+00', '{0193fcd6-2538-7f6c-8ccf-5d2abd9c792f}', '{}');
INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids, released) VALUES (2416909414578067573, '2024-12-25 08:01:52.97265+00', '2024-12-25 08:02:22.97265+00', '{0193fcd6-252d-7944-87a1-7fa021ddd23d}', '{}');
INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids, released) VALUES (7202519254466221460, '2024-12-25 08:01:52.975581+00', '2024-12-25 08:02:22.975581+00', '{0193fcd6-254d-7428-8be8-378c0aa6dfa9}', '{}');
INSERT INTO duetime.leases (token, renewed_at, expires_at, job_ids, released) VALUES (2591256720979341631, '2024-12-25 08:01:52.98715+00', '2024-12-25 08:02:22.98715+00', '{0193fcd6-2553-76f8-8f85-7f26c57ef61f}', '{}');


INSERT INTO duetime.migrations (version, name, usable_from, applied_at) VALUES (1, 'installation', 1, '2024-12-25 08:01:49.441823+00');
INSERT INTO duetime.migrations (version, name, usable_from, applied_at) VALUES (2, 'jobs', 2, '2024-12-25 08:01:49.441823+00');
INSERT INTO duetime.migrations (version, name, usable_from, applied_at) VALUES (3, 'schedules', 3, '2024-12-25 08:01:49.441823+00');
INSERT INTO duetime.migrations (version, name, usable_from, applied_at) VALUES (4, 'enqueue', 4, '2024-12-25 08:01:49.441823+00');
INSERT INTO duetime.migrations (version, name, usable_from, applied_at) VALUES (5, 'activity', 5, '2024-12-25 08:01:49.441823+00');


INSERT INTO duetime.processes (name, service, started_at, seen_at, expires_at, details) VALUES ('vm-18376-3f8a', 'dispatcher', '2024-12-25 08:01:51.754042+00', '2024-12-25 08:01:53.279456+00', '2024-12-25 08:01:56.279456+00', '{"broker": null, "version": "0.1.0", "clock_offset": 63072000.0}');
INSERT INTO duetime.processes (name, service, started_at, seen_at, expires_at, details) VALUES ('vm-18375-f457', 'api', '2024-12-25 08:01:51.757871+00', '2024-12-25 08:01:52.76027+00', '2024-12-25 08:01:55.76027+00', '{"broker": null, "version": "0.1.0", "clock_offset": 63072000.0}');
INSERT INTO duetime.processes (name, service, started_at, seen_at, expires_at, details) VALUES ('vm-18377-d6f6', 'executor', '2024-12-25 08:01:51.884436+00', '2024-12-25 08:01:52.914839+00', '2024-12-25 08:01:57.914839+00', '{"types": ["block", "deaf_thread", "duetime.echo", "exit", "fail", "gate", "note", "odd", "polite_thread", "reject", "retry", "sleep", "snooze"], "broker": null, "queues": ["default"], "running": 0, "version": "0.1.0", "draining": false, "urgencies": ["high", "normal", "low"], "concurrency": 100, "clock_offset": 63072000.0}');


INSERT INTO duetime.queues (name, paused, changed_at) VALUES ('paused', true, '2024-12-25 08:01:52.012975+00');


INSERT INTO duetime.schedule_progress (id, next_slot, watched_from, last_slot, wake_at, silent_at, last_start_at, last_finish_at, last_success_at, open_from, paused_at, pauses, skipping_from, skipping_for, triggered, error) VALUES ('0193fcd6-219c-7e28-9c86-3d43178f8c10', '2024-12-26 08:00:00+00', '2024-12-25 08:05:02.885407+00', NULL, '2024-12-26 07:58:46.912046+00', '2024-12-27 08:08:10.856+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL);
INSERT INTO duetime.schedule_progress (id, next_slot, watched_from, last_slot, wake_at, silent_at, last_start_at, last_finish_at, last_success_at, open_from, paused_at, pauses, skipping_from, skipping_for, triggered, error) VALUES ('0193fcd6-21c5-794c-9941-c29170449283', '2024-12-25 09:00:00+00', '2024-12-25 08:01:52.069868+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2024-12-25 08:01:52.069868+00', NULL, NULL, NULL, false, NULL);
INSERT INTO duetime.schedule_progress (id, next_slot, watched_from, last_slot, wake_at, silent_at, last_start_at, last_finish_at, last_success_at, open_from, paused_at, pauses, skipping_from, skipping_for, triggered, error) VALUES ('0193fcd6-21bc-7068-93cb-6ea70a3a6d4e', '2024-12-25 08:01:53.915+00', '2024-12-25 08:01:52.060491+00', '2024-12-25 08:01:52.915+00', '2024-12-25 08:01:53.415+00', '2024-12-25 08:06:53.915+00', NULL, NULL, NULL, '0193fcd6-2513-7000-bffc-59aa5175c48e', NULL, NULL, NULL, NULL, false, NULL);


INSERT INTO duetime.schedules (id, created_at, updated_at, start_at, end_at, misfire_grace, spread, alert_after, timeout, backoff_initial, backoff_max, expires_after, max_attempts, owner, name, fingerprint, spec, time_zone, on_gap, on_repeat, misfire, overlap, queue, urgency, type, payload) VALUES ('0193fcd6-219c-7e28-9c86-3d43178f8c10', '2024-12-25 08:01:52.029407+00', '2024-12-25 08:01:52.029407+00', NULL, NULL, 300, 300, NULL, 900, 1, 3600, NULL, 20, 'shop', 'daily', '\xbdb6ccecd829c3c357171b8959d2c3c8', '0 9 * * *', 'Europe/Berlin', 'run', 'first', 'run_once', 'skip', 'default', 'normal', 'note', 'null');
INSERT INTO duetime.schedules (id, created_at, updated_at, start_at, end_at, misfire_grace, spread, alert_after, timeout, backoff_initial, backoff_max, expires_after, max_attempts, owner, name, fingerprint, spec, time_zone, on_gap, on_repeat, misfire, overlap, queue, urgency, type, payload) VALUES ('0193fcd6-21bc-7068-93cb-6ea70a3a6d4e', '2024-12-25 08:01:52.060491+00', '2024-12-25 08:01:52.060491+00', NULL, NULL, 300, 0, NULL, 900, 1, 3600, NULL, 20, 'shop', 'often', '\x5fd6b9e444fd89fda52def75a125b5f3', 'every 1s', 'UTC', 'run', 'first', 'run_once', 'skip', 'default', 'normal', 'note', 'null');
INSERT INTO duetime.schedules (id, created_at, updated_at, start_at, end_at, misfire_grace, spread, alert_after, timeout, backoff_initial, backoff_max, expires_after, max_attempts, owner, name, fingerprint, spec, time_zone, on_gap, on_repeat, misfire, overlap, queue, urgency, type, payload) VALUES ('0193fcd6-21c5-794c-9941-c29170449283', '2024-12-25 08:01:52.069868+00', '2024-12-25 08:01:52.069868+00', NULL, NULL, 300, 0, NULL, 900, 1, 3600, NULL, 20, 'shop', 'paused', '\xab6abda79fd530cb305f4c0f5da14a69', '@hourly', 'UTC', 'run', 'first', 'skip', 'wait', 'default', 'normal', 'note', 'null');


INSERT INTO duetime.shards (shard, dispatcher) VALUES (0, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (1, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (2, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (3, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (4, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (5, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (6, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (7, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (8, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (9, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (10, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (11, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (12, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (13, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (14, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (15, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (16, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (17, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (18, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (19, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (20, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (21, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (22, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (23, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (24, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (25, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (26, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (27, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (28, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (29, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (30, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (31, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (32, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (33, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (34, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (35, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (36, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (37, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (38, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (39, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (40, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (41, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (42, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (43, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (44, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (45, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (46, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (47, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (48, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (49, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (50, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (51, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (52, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (53, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (54, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (55, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (56, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (57, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (58, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (59, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (60, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (61, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (62, 'vm-18376-3f8a');
INSERT INTO duetime.shards (shard, dispatcher) VALUES (63, 'vm-18376-3f8a');


ALTER TABLE ONLY duetime.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (at, counter);


ALTER TABLE ONLY duetime.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);


ALTER TABLE ONLY duetime.dead_jobs
    ADD CONSTRAINT dead_jobs_pkey PRIMARY KEY (id);


ALTER TABLE ONLY duetime.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (only_row);


ALTER TABLE ONLY duetime.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);


ALTER TABLE ONLY duetime.keys
    ADD CONSTRAINT keys_pkey PRIMARY KEY (digest);


ALTER TABLE ONLY duetime.lanes
    ADD CONSTRAINT lanes_pkey PRIMARY KEY (queue, urgency);


ALTER TABLE ONLY duetime.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (token);


ALTER TABLE ONLY duetime.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


ALTER TABLE ONLY duetime.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (name);


ALTER TABLE ONLY duetime.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (name);


ALTER TABLE ONLY duetime.schedule_progress
    ADD CONSTRAINT schedule_progress_pkey PRIMARY KEY (id);


ALTER TABLE ONLY duetime.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (id);


ALTER TABLE ONLY duetime.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (shard);


ALTER TABLE ONLY duetime.skips
    ADD CONSTRAINT skips_pkey PRIMARY KEY (schedule_id, first_slot);


ALTER TABLE ONLY duetime.wakeups
    ADD CONSTRAINT wakeups_pkey PRIMARY KEY (ended_at, job_id);


CREATE INDEX dead_jobs_by_queue ON duetime.dead_jobs USING btree (queue, type);


CREATE INDEX dead_jobs_by_schedule ON duetime.dead_jobs USING btree (schedule_id, id) WHERE (schedule_id IS NOT NULL);


CREATE INDEX history_by_id ON ONLY duetime.history USING btree (id);


CREATE INDEX history_20241225_id_idx ON duetime.history_20241225 USING btree (id);


CREATE INDEX history_by_schedule ON ONLY duetime.history USING btree (schedule_id, id) WHERE (schedule_id IS NOT NULL);


CREATE INDEX history_20241225_schedule_id_id_idx ON duetime.history_20241225 USING btree (schedule_id, id) WHERE (schedule_id IS NOT NULL);


CREATE INDEX history_20241226_id_idx ON duetime.history_20241226 USING btree (id);


CREATE INDEX history_20241226_schedule_id_id_idx ON duetime.history_20241226 USING btree (schedule_id, id) WHERE (schedule_id IS NOT NULL);


CREATE INDEX history_20241227_id_idx ON duetime.history_20241227 USING btree (id);


CREATE INDEX history_20241227_schedule_id_id_idx ON duetime.history_20241227 USING btree (schedule_id, id) WHERE (schedule_id IS NOT NULL);


CREATE INDEX jobs_by_lane ON duetime.jobs USING btree (queue, urgency, run_at, id) WHERE (queue IS NOT NULL);


CREATE INDEX jobs_by_schedule ON duetime.jobs USING btree (schedule_id, id) WHERE (schedule_id IS NOT NULL);


CREATE INDEX jobs_expiring ON duetime.jobs USING btree (expires_at, id) WHERE (expires_at IS NOT NULL);


CREATE INDEX jobs_interrupted ON duetime.jobs USING btree (id) WHERE interrupted;


CREATE INDEX jobs_unclaimed ON duetime.jobs USING btree (run_at, id) WHERE (NOT claimed);


CREATE INDEX leases_expiring ON duetime.leases USING btree (expires_at);


CREATE INDEX schedule_progress_silent ON duetime.schedule_progress USING btree (silent_at) WHERE (silent_at IS NOT NULL);


CREATE INDEX schedule_progress_waking ON duetime.schedule_progress USING btree (wake_at, id) WHERE (wake_at IS NOT NULL);


CREATE UNIQUE INDEX schedules_by_name ON duetime.schedules USING btree (name, owner) WHERE (name IS NOT NULL);


CREATE INDEX skips_by_age ON duetime.skips USING btree (recorded_at);


ALTER INDEX duetime.history_by_id ATTACH PARTITION duetime.history_20241225_id_idx;


ALTER INDEX duetime.history_by_schedule ATTACH PARTITION duetime.history_20241225_schedule_id_id_idx;


ALTER INDEX duetime.history_by_id ATTACH PARTITION duetime.history_20241226_id_idx;


ALTER INDEX duetime.history_by_schedule ATTACH PARTITION duetime.history_20241226_schedule_id_id_idx;


ALTER INDEX duetime.history_by_id ATTACH PARTITION duetime.history_20241227_id_idx;


ALTER INDEX duetime.history_by_schedule ATTACH PARTITION duetime.history_20241227_schedule_id_id_idx;


REVOKE ALL ON FUNCTION duetime.drop_partition(day date) FROM PUBLIC;


REVOKE ALL ON FUNCTION duetime.enqueue(type text, payload json, run_at timestamp with time zone, delay interval, jitter interval, expires_after interval, key text, queue text, urgency text, timeout interval, max_attempts integer, backoff_initial interval, backoff_max interval, owner text, traceparent text, report_conflict boolean, OUT id uuid, OUT outcome text) FROM PUBLIC;


REVOKE ALL ON FUNCTION duetime.make_partitions(first_day date, last_day date) FROM PUBLIC;



