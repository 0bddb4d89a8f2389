-- Jobs that are parked because no executor of their lane has a handler for their type. See `flow/unhandled.sql`.

-- The types that a lane's executors know between them. It is null if the lane has no executor.
-- PL/pgSQL keeps its plan, where an SQL function would be planned again for each admission.
CREATE FUNCTION duetime.handled_types(queue text, urgency text) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT array_agg(DISTINCT type) FROM duetime.processes, jsonb_array_elements_text(details -> 'types') AS type
        WHERE expires_at > now() AND details -> 'queues' ? queue AND details -> 'urgencies' ? urgency
    );
END $$;

CREATE INDEX jobs_unhandled ON duetime.jobs ((queue || '.' || urgency), type, parked_due) WHERE parked_for = 'type';
