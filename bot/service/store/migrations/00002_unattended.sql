-- +goose Up
-- A mail can reach its recipients in several attempts. These two hold addresses, each between newlines.
ALTER TABLE outbox ADD COLUMN delivered TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD COLUMN refused   TEXT NOT NULL DEFAULT '';
ALTER TABLE outbox ADD COLUMN approved  INTEGER NOT NULL DEFAULT 0;
ALTER TABLE outbox ADD COLUMN written   BIGINT NOT NULL DEFAULT 0;
UPDATE outbox SET approved = 1 WHERE reason = 'approved by the operator';
UPDATE outbox SET written = coalesce((SELECT arrived FROM reviews WHERE reviews.id = outbox.review_id), 0);

-- Senders take turns: each has at most one queued review that no worker has started.
ALTER TABLE reviews ADD COLUMN started INTEGER NOT NULL DEFAULT 0;
CREATE INDEX reviews_turn ON reviews (state, sender, id, due);

-- What all machines of one bot must agree on: the emergency stop, and which process serves.
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- Pruning sets raw to NULL, and deletes the texts that no review has made for long.
CREATE INDEX messages_unpruned ON messages (received) WHERE raw IS NOT NULL;
ALTER TABLE texts ADD COLUMN used BIGINT NOT NULL DEFAULT 0;
UPDATE texts SET used = coalesce((SELECT max(arrived) FROM reviews), 0);
