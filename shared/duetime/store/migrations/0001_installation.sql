-- What describes the installation, its processes and its access. Every database has these tables.

CREATE TABLE duetime.installation (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id          uuid NOT NULL,       -- The same in all databases of one installation.
    database_id uuid NOT NULL,       -- This database.
    shard_map   uuid[] NOT NULL,     -- The database of shard n is element n + 1.
    map_version integer NOT NULL,
    names       jsonb NOT NULL,      -- Database id to host and name, for saying which one is missing.
    founding    boolean NOT NULL,    -- The first migration has yet to reach every database in the map.
    tzdata      text                 -- The zone rules by which the next slots were computed.
);

-- The shards that live in this database, and the dispatchers' leases on them.
CREATE TABLE duetime.shards (
    shard      smallint PRIMARY KEY CHECK (shard BETWEEN 0 AND 63),
    dispatcher text
);

-- Dispatchers and executors. A row counts until `expires_at`, and a dispatcher's shard leases with it.
CREATE TABLE duetime.processes (
    name         text PRIMARY KEY,
    service      text NOT NULL CHECK (service IN ('dispatcher', 'executor')),
    started_at   timestamptz NOT NULL DEFAULT now(),
    seen_at      timestamptz NOT NULL,
    expires_at   timestamptz NOT NULL,
    details      jsonb NOT NULL
) WITH (fillfactor = 20);

-- Every lane that an executor has served. Only these have topics.
CREATE TABLE duetime.lanes (
    queue   text COLLATE "C",
    urgency text COLLATE "C",
    PRIMARY KEY (queue, urgency)
);

-- `queues` and `api_keys` are copied between databases, so that none is special.
CREATE TABLE duetime.queues (
    name       text COLLATE "C" PRIMARY KEY,
    paused     boolean NOT NULL,
    changed_at timestamptz NOT NULL  -- The later change wins.
);

CREATE TABLE duetime.api_keys (
    id         text PRIMARY KEY,
    hash       bytea NOT NULL,
    owner      text NOT NULL,
    role       text NOT NULL CHECK (role IN ('read', 'write', 'admin')),
    created_at timestamptz NOT NULL,
    revoked_at timestamptz           -- Once set anywhere, it holds everywhere.
);

CREATE FUNCTION duetime.shard_of(id uuid) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN get_byte(uuid_send(id), 15) % 64;

-- Guards against a process whose shard map is out of date.
CREATE FUNCTION duetime.require_shards(wanted smallint[]) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF NOT wanted <@ ARRAY(SELECT shard FROM duetime.shards) THEN
        RAISE 'this database does not hold every one of the shards %', wanted USING ERRCODE = 'DT001';
    END IF;
    RETURN true;
END
$$;
