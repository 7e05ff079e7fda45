-- +goose Up
-- Times are seconds since 1970. The store fills in the two types that SQLite and PostgreSQL spell differently.

CREATE TABLE cursors (
    source    TEXT PRIMARY KEY,
    position  TEXT NOT NULL,
    polled    BIGINT NOT NULL, -- the last time that it was read to its end
    problem   TEXT NOT NULL
);

CREATE TABLE messages (
    id        ${KEY},
    message_id TEXT NOT NULL UNIQUE,
    source    TEXT NOT NULL,
    received  BIGINT NOT NULL,
    problem   TEXT NOT NULL,   -- why it could not be read
    envelope  TEXT NOT NULL,   -- JSON
    thread    TEXT NOT NULL,
    patch_id  TEXT NOT NULL,
    review_id BIGINT NOT NULL, -- 0 if it is part of none
    grouped   INTEGER NOT NULL,
    raw       ${BYTES}
);
CREATE INDEX messages_thread ON messages (thread);
CREATE INDEX messages_patch_id ON messages (patch_id) WHERE patch_id <> '';
CREATE INDEX messages_review ON messages (review_id) WHERE review_id <> 0;
CREATE INDEX messages_ungrouped ON messages (id) WHERE grouped = 0;
CREATE INDEX messages_problem ON messages (id) WHERE problem <> '';

CREATE TABLE reviews (
    id         ${KEY},
    kind       TEXT NOT NULL,
    state      TEXT NOT NULL,
    reason     TEXT NOT NULL,
    sender     TEXT NOT NULL,
    title      TEXT NOT NULL,
    total      INTEGER NOT NULL,
    thread     TEXT NOT NULL,
    lineage    BIGINT NOT NULL, -- the review of the series' first version
    arrived    BIGINT NOT NULL,
    due        BIGINT NOT NULL, -- when its state next needs attention
    attempt    INTEGER NOT NULL,
    job_id     BIGINT NOT NULL,
    subject    TEXT NOT NULL,   -- JSON: what is reviewed
    subsystems TEXT NOT NULL,   -- names, each between newlines
    rules      TEXT NOT NULL,   -- likewise, those that found something
    seconds    DOUBLE PRECISION NOT NULL,
    withheld   INTEGER NOT NULL,
    report     TEXT NOT NULL    -- JSON
);
CREATE INDEX reviews_state ON reviews (state, due);
CREATE INDEX reviews_sender ON reviews (sender, id);
CREATE INDEX reviews_open ON reviews (sender, total, id) WHERE state IN ('waiting', 'incomplete');

CREATE TABLE outbox (
    id         ${KEY},
    message_id TEXT NOT NULL UNIQUE,
    review_id  BIGINT NOT NULL,
    state      TEXT NOT NULL,
    reason     TEXT NOT NULL,
    public     INTEGER NOT NULL,
    subject    TEXT NOT NULL,
    recipients TEXT NOT NULL, -- addresses, each between newlines
    findings   TEXT NOT NULL, -- likewise, the IDs of those that it reports
    due        BIGINT NOT NULL,
    attempt    INTEGER NOT NULL,
    sent       BIGINT NOT NULL,
    raw        ${BYTES}
);
CREATE INDEX outbox_state ON outbox (state, due);
CREATE INDEX outbox_review ON outbox (review_id);
CREATE INDEX outbox_sent ON outbox (sent) WHERE sent <> 0;

-- Mail that has lines for the bot. A cross-post's copies all wait here, as a list's footer breaks a signature.
CREATE TABLE commands (
    id       ${KEY},
    digest   TEXT NOT NULL UNIQUE,
    received BIGINT NOT NULL,
    due      BIGINT NOT NULL,
    outcome  TEXT NOT NULL, -- empty until it is dealt with
    raw      ${BYTES}
);
CREATE INDEX commands_open ON commands (due) WHERE outcome = '';

-- What commands have decided.
CREATE TABLE decisions (
    kind    TEXT NOT NULL,
    about   TEXT NOT NULL,
    value   TEXT NOT NULL,
    decider TEXT NOT NULL,
    decided BIGINT NOT NULL,
    PRIMARY KEY (kind, about)
);

CREATE TABLE checks (
    review_id  BIGINT NOT NULL,
    number     INTEGER NOT NULL,
    project    TEXT NOT NULL,
    message_id TEXT NOT NULL,
    patch      BIGINT NOT NULL,
    posted     TEXT NOT NULL,
    due        BIGINT NOT NULL,
    attempt    INTEGER NOT NULL,
    done       INTEGER NOT NULL,
    PRIMARY KEY (review_id, number, project)
);
CREATE INDEX checks_open ON checks (due) WHERE done = 0;

-- Kernel configurations and build logs.
CREATE TABLE texts (
    digest  TEXT PRIMARY KEY,
    content TEXT NOT NULL
);
