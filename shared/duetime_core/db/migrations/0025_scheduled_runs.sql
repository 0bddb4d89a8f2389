-- What a scheduled run writes and reads.

-- The runs of a schedule are indexed apart for each sixth of the day in which they ended, so four hours' writes stay
-- within their own pages. In one order for the whole day each run would land on a page of its own, and the first write
-- to a page after a checkpoint copies all of it into the log. See `schedules/reads.sql` for how the index is read.
CREATE FUNCTION duetime.runs_key(schedule_id uuid, finished_at timestamptz) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ((date_part('hour', finished_at - timestamptz 'epoch')::bigint / 4) << 60)
     | (uuid_hash_extended(schedule_id, 0) & x'0fffffffffffffff'::bigint);

DROP INDEX duetime.history_by_schedule;
CREATE INDEX history_by_schedule ON duetime.history (duetime.runs_key(schedule_id, finished_at), id)
WITH (deduplicate_items = off) WHERE schedule_id IS NOT NULL;

-- The job `open_from` is the only one that has not been seen to end, so a tick can look it up by its id.
ALTER TABLE duetime.schedule_progress ADD one_open boolean NOT NULL DEFAULT false;
