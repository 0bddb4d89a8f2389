-- name: group_scanned_dead
-- Every row also says whether the cap cut the scan short. If nothing matches, one row of nulls still does.
SELECT largest.*, (SELECT count(*) FROM scanned) = :cap AS capped
FROM (SELECT) AS always LEFT JOIN (
    SELECT split_part(left(coalesce(error, ''), 255), E'\n', 1) COLLATE "C" AS error, queue, type, count(*),
           min(finished_at) AS first_at, max(finished_at) AS last_at, max(id::text COLLATE "C") AS example_id
    FROM scanned
    WHERE (:owner::text IS NULL OR owner = :owner)
      AND (:type::text IS NULL OR type = :type)
      AND (:error_contains::text IS NULL OR strpos(lower(error), lower(:error_contains)) > 0)
    GROUP BY 1, 2, 3
    ORDER BY count DESC, last_at DESC LIMIT :limit
) AS largest ON true

-- name: group_dead
WITH scanned AS (
    SELECT id, queue, type, owner, finished_at, error FROM duetime.dead_jobs ORDER BY id DESC LIMIT :cap
) @group_scanned_dead;

-- name: group_dead_of_queue
WITH scanned AS (
    SELECT id, queue, type, owner, finished_at, error FROM duetime.dead_jobs
    WHERE queue = ANY (ARRAY[:queue::text]) ORDER BY queue, type LIMIT :cap
) @group_scanned_dead;
