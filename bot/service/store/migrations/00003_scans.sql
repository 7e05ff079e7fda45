-- +goose Up
-- What the limits of a watched tree's scans have left unchecked.
CREATE TABLE backlogs (
    tree        TEXT PRIMARY KEY,
    review_id   BIGINT NOT NULL,  -- the scan that left it
    day         TEXT NOT NULL,    -- JSON: the tag at which that scan ended
    files       INTEGER NOT NULL,
    unbuildable INTEGER NOT NULL, -- the build of that day breaks before any object
    content     TEXT NOT NULL     -- JSON
);

-- The bot can make all the rest again, so a backup leaves it out.

-- Who is spending idle time on a watched tree, and how far that has got.
CREATE TABLE idle_work (
    tree    TEXT PRIMARY KEY,
    content TEXT NOT NULL -- JSON
);

-- The parts of a running scan that any worker may compile. Only PostgreSQL has rows here.
CREATE TABLE batches (
    id      ${KEY},
    offer   TEXT NOT NULL,    -- the same for those that a scan offered together
    tree    TEXT NOT NULL,
    idle    INTEGER NOT NULL,
    offered BIGINT NOT NULL,
    state   TEXT NOT NULL,
    due     BIGINT NOT NULL,  -- when the lease of a running one lapses
    losses  INTEGER NOT NULL, -- the workers that failed at it, or died
    job_id  BIGINT NOT NULL,
    content TEXT NOT NULL     -- JSON
);
CREATE INDEX batches_offer ON batches (offer, state, id);

-- What workers have learned of objects. Only PostgreSQL has rows here.
CREATE TABLE summaries (
    request   TEXT NOT NULL,
    inputs    TEXT NOT NULL,
    published BIGINT NOT NULL,
    data      ${BYTES} NOT NULL,
    PRIMARY KEY (request, inputs)
);

-- The days of watched trees in which those were made.
CREATE TABLE trusted_trees (
    hash      TEXT PRIMARY KEY, -- of a git tree
    committed BIGINT NOT NULL,
    published BIGINT NOT NULL
);
