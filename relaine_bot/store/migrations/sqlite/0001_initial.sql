-- The evidence: audit_events, links, payloads and receipts. These only grow.

CREATE TABLE audit_events (
    position      INTEGER PRIMARY KEY,
    previous      TEXT NOT NULL,
    at            TEXT NOT NULL,
    kind          TEXT NOT NULL,
    actor         TEXT NOT NULL,
    proposal_id   TEXT,
    action        TEXT,
    task_id       INTEGER,
    status        TEXT,
    reason        TEXT,
    link_position INTEGER,
    link_hash     TEXT,
    hash          TEXT NOT NULL
);
CREATE INDEX audit_events_by_proposal ON audit_events (proposal_id, position);

-- One row: the last event's position and hash, signed with the audit key.
CREATE TABLE audit_head (
    only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
    head     TEXT NOT NULL
);

-- body is the signed bytes themselves. The key makes two claims of one approval impossible.
CREATE TABLE links (
    proposal_id TEXT NOT NULL,
    position    INTEGER NOT NULL,
    body        TEXT NOT NULL,
    signature   TEXT NOT NULL,
    PRIMARY KEY (proposal_id, position)
) WITHOUT ROWID;

CREATE TABLE payloads (
    proposal_id TEXT NOT NULL,
    position    INTEGER NOT NULL,
    body        TEXT NOT NULL,
    PRIMARY KEY (proposal_id, position)
) WITHOUT ROWID;

-- A receipt's content is the payload of the execute link whose hash is here.
CREATE TABLE receipts (
    proposal_id TEXT PRIMARY KEY,
    link_hash   TEXT NOT NULL
) WITHOUT ROWID;

-- An index over the chains, for finding work and for lookups. It authorises nothing.
CREATE TABLE proposals (
    id         TEXT PRIMARY KEY,
    position   INTEGER NOT NULL,
    status     TEXT NOT NULL,
    channel    TEXT NOT NULL,
    requester  TEXT NOT NULL,
    created_at TEXT NOT NULL,
    task_id    INTEGER,
    renews     TEXT
) WITHOUT ROWID;
CREATE INDEX proposals_by_status ON proposals (status, position);
CREATE INDEX proposals_by_requester ON proposals (requester, created_at);
CREATE INDEX proposals_by_task ON proposals (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX proposals_by_renews ON proposals (renews) WHERE renews IS NOT NULL;

CREATE TABLE proposal_people (
    person      TEXT NOT NULL,
    proposal_id TEXT NOT NULL,
    PRIMARY KEY (person, proposal_id)
) WITHOUT ROWID;

CREATE TABLE tasks (
    id          INTEGER PRIMARY KEY,
    title       TEXT NOT NULL,
    description TEXT,
    due         TEXT,
    priority    TEXT NOT NULL,
    assignee    TEXT,
    status      TEXT NOT NULL,
    channel     TEXT NOT NULL,
    requester   TEXT NOT NULL,
    proposal_id TEXT NOT NULL UNIQUE
);

CREATE TABLE timers (
    proposal_id TEXT NOT NULL,
    kind        TEXT NOT NULL,
    due_at      TEXT NOT NULL,
    PRIMARY KEY (proposal_id, kind)
) WITHOUT ROWID;
CREATE INDEX timers_by_due ON timers (due_at);

-- What people still have to be shown. Queueing the same thing again raises its revision, which merges updates.
CREATE TABLE outbox (
    proposal_id TEXT NOT NULL,
    topic       TEXT NOT NULL,
    recipient   TEXT NOT NULL,
    revision    INTEGER NOT NULL,
    queued_at   TEXT NOT NULL,
    PRIMARY KEY (proposal_id, topic, recipient)
) WITHOUT ROWID;
CREATE INDEX outbox_by_age ON outbox (queued_at);

CREATE TABLE cards (
    proposal_id TEXT NOT NULL,
    channel     TEXT NOT NULL,
    ts          TEXT NOT NULL,
    PRIMARY KEY (proposal_id, channel, ts)
) WITHOUT ROWID;

-- INSERT OR REPLACE deletes without firing a delete trigger, so each table also guards its key on insert.

CREATE TRIGGER audit_events_no_update BEFORE UPDATE ON audit_events
BEGIN SELECT RAISE(ABORT, 'audit_events is append-only'); END;
CREATE TRIGGER audit_events_no_delete BEFORE DELETE ON audit_events
BEGIN SELECT RAISE(ABORT, 'audit_events is append-only'); END;
CREATE TRIGGER audit_events_no_replace BEFORE INSERT ON audit_events
WHEN EXISTS (SELECT 1 FROM audit_events WHERE position = NEW.position)
BEGIN SELECT RAISE(ABORT, 'audit_events is append-only'); END;

CREATE TRIGGER links_no_update BEFORE UPDATE ON links
BEGIN SELECT RAISE(ABORT, 'links is append-only'); END;
CREATE TRIGGER links_no_delete BEFORE DELETE ON links
BEGIN SELECT RAISE(ABORT, 'links is append-only'); END;
CREATE TRIGGER links_no_replace BEFORE INSERT ON links
WHEN EXISTS (SELECT 1 FROM links WHERE proposal_id = NEW.proposal_id AND position = NEW.position)
BEGIN SELECT RAISE(ABORT, 'links is append-only'); END;

CREATE TRIGGER payloads_no_update BEFORE UPDATE ON payloads
BEGIN SELECT RAISE(ABORT, 'payloads is append-only'); END;
CREATE TRIGGER payloads_no_delete BEFORE DELETE ON payloads
BEGIN SELECT RAISE(ABORT, 'payloads is append-only'); END;
CREATE TRIGGER payloads_no_replace BEFORE INSERT ON payloads
WHEN EXISTS (SELECT 1 FROM payloads WHERE proposal_id = NEW.proposal_id AND position = NEW.position)
BEGIN SELECT RAISE(ABORT, 'payloads is append-only'); END;

CREATE TRIGGER receipts_no_update BEFORE UPDATE ON receipts
BEGIN SELECT RAISE(ABORT, 'receipts is append-only'); END;
CREATE TRIGGER receipts_no_delete BEFORE DELETE ON receipts
BEGIN SELECT RAISE(ABORT, 'receipts is append-only'); END;
CREATE TRIGGER receipts_no_replace BEFORE INSERT ON receipts
WHEN EXISTS (SELECT 1 FROM receipts WHERE proposal_id = NEW.proposal_id)
BEGIN SELECT RAISE(ABORT, 'receipts is append-only'); END;
