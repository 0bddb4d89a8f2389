-- name: error_line
-- The first line of `error`, without a terminal's colour codes.
regexp_replace(split_part(left(coalesce(error, ''), 500), E'\n', 1) COLLATE "C", '\x1b\[[0-9;]*[A-Za-z]', '', 'g')

-- name: error_group_of_line
-- The same for lines that differ only in UUIDs, or in words with a digit. An exception's class and a status code
-- name a cause and not an instance, so they still count. Leaving them out by lookarounds is four times slower.
left(encode(sha256(convert_to(concat_ws(
    E'\n',
    left(regexp_replace(line, '\m([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\w*\d\w*(\.\d\w*)*)', '0', 'gi'), 255),
    substring(line FROM '^[A-Z]\w*:'),
    substring(lower(line) FROM '(?:\mhttp|status|code|errno)[ :=]+\d{1,3}\M')
), 'UTF8')), 'hex'), 16)

-- name: job_matches
status = ANY (:statuses::text[])
AND (:queue::text IS NULL OR queue = :queue)
AND (:type::text IS NULL OR type = :type)
AND (:owner::text IS NULL OR owner = :owner)
AND (:group::text IS NULL OR "group" = :group)
AND (:sequence::text IS NULL OR sequence = :sequence)
AND (:schedule_id::uuid IS NULL OR schedule_id = :schedule_id)
AND (:batch::uuid IS NULL OR batch = :batch)
AND (:error_contains::text IS NULL OR strpos(lower(error), lower(:error_contains)) > 0)
AND (:created_after::timestamptz IS NULL OR created_at >= :created_after)
AND (:created_before::timestamptz IS NULL OR created_at < :created_before)
AND (:run_after::timestamptz IS NULL OR run_at >= :run_after)
AND (:run_before::timestamptz IS NULL OR run_at < :run_before)
AND (:finished_after::timestamptz IS NULL OR finished_at >= :finished_after)
AND (:finished_before::timestamptz IS NULL OR finished_at < :finished_before)
AND (:error_group::text IS NULL OR (SELECT @error_group_of_line FROM @error_line AS line) = :error_group)

-- name: read_jobs
SELECT *, array_to_json(attempts) AS earlier,
       status = 'running' AND (SELECT interrupted FROM duetime.jobs WHERE id = j.id) AS interrupted
FROM duetime.all_jobs AS j LEFT JOIN LATERAL (@progress_of_job) AS reported ON true
WHERE id = ANY (:ids::uuid[]) AND (@job_matches) IS TRUE;

-- name: read_merged_submits
SELECT id, result::uuid AS job_id FROM duetime.history WHERE id = ANY (:ids::uuid[]) AND (status = 'merged') IS TRUE;

-- name: matches_and_cut
-- The matches among `scanned`, and the row at which the cap cut the scan short.
SELECT * FROM (
    SELECT id, (@job_matches) IS TRUE AS matches, row_number() OVER () = :cap AS capped,
           octet_length(payload) + coalesce(octet_length(result), 0) + coalesce(pg_column_size(attempts), 0)
           + coalesce(octet_length("then"), 0) + coalesce(octet_length(previous_result), 0) AS size
    FROM scanned
) AS each
WHERE matches OR capped
LIMIT :limit

-- name: picked_columns
id, size + @checkpoint_size AS size, matches, capped

-- name: pick_jobs
SELECT @picked_columns FROM (@matches_and_cut) AS numbered

-- name: scan_jobs
-- The bounds are midnights, so they leave out whole partitions and never rows, which the cap would not count.
WITH scanned AS (
    (SELECT * FROM duetime.all_jobs WHERE place <> 'history' AND place = ANY (:places::text[]) AND id < :before
     ORDER BY id DESC LIMIT :cap)
    UNION ALL
    (SELECT * FROM duetime.all_jobs WHERE place = 'history' AND 'history' = ANY (:places) AND id < :before
       AND finished_at >= :first_day AND finished_at < :end_day
     ORDER BY id DESC LIMIT :cap)
    ORDER BY id DESC LIMIT :cap
) @pick_jobs;

-- name: scan_owned_jobs
-- As `scan_jobs`, but the jobs of other owners are not read, and do not use up the cap.
WITH scanned AS (
    (SELECT * FROM duetime.all_jobs WHERE place <> 'history' AND place = ANY (:places::text[])
       AND owner = ANY (ARRAY[:owner::text]) AND id < :before
     ORDER BY owner DESC, id DESC LIMIT :cap)
    UNION ALL
    (SELECT * FROM duetime.all_jobs WHERE place = 'history' AND 'history' = ANY (:places)
       AND owner = ANY (ARRAY[:owner]) AND id < :before AND finished_at >= :first_day AND finished_at < :end_day
     ORDER BY owner DESC, id DESC LIMIT :cap)
    ORDER BY owner DESC, id DESC LIMIT :cap
) @pick_jobs;

-- name: scan_schedule_jobs
-- Each sixth of the day in history is a scan of its own. The answer ends at the highest id where a cap cut one short.
WITH picked AS (
    (WITH scanned AS (
        SELECT * FROM duetime.all_jobs WHERE place <> 'history' AND place = ANY (:places::text[])
          AND schedule_id = ANY (ARRAY[:schedule_id::uuid]) AND id < :before
        ORDER BY schedule_id DESC, id DESC LIMIT :cap
    ) @matches_and_cut)
    UNION ALL
    SELECT run.* FROM (SELECT :schedule_id AS schedule, @every_sixth AS at) AS part, LATERAL (
        WITH scanned AS (SELECT * FROM @runs_of_part AND id < :before ORDER BY @runs_key DESC, id DESC LIMIT :cap)
        @matches_and_cut
    ) AS run
    WHERE 'history' = ANY (:places)
)
SELECT @picked_columns FROM (
    SELECT * FROM picked WHERE id >= ALL (ARRAY(SELECT id FROM picked WHERE capped)) ORDER BY id DESC LIMIT :limit
) AS numbered;

-- name: scan_batch_jobs
WITH scanned AS (
    SELECT * FROM duetime.all_jobs
    WHERE place = ANY (:places::text[]) AND batch = ANY (ARRAY[:batch::uuid]) AND id < :before
    ORDER BY batch DESC, id DESC LIMIT :cap
) @pick_jobs;

-- name: scan_running_jobs
WITH scanned AS (
    SELECT * FROM duetime.all_jobs
    WHERE place = 'live' AND id = ANY (ARRAY(SELECT id FROM duetime.leases, unnest(job_ids) AS id WHERE id < :before))
    ORDER BY id DESC LIMIT :cap
) @pick_jobs;

-- name: read_keys
SELECT job_id FROM duetime.keys WHERE digest = ANY (:digests::bytea[]);
