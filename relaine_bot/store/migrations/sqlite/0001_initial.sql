-- The evidence: audit_events, links, payloads and receipts. These only grow.

CREATE TABLE audit_events (
    position      INTEGER PRIMARY KEY CHECK (position > 0),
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
    setting       TEXT,
    setting_hash  TEXT,
    hash          TEXT NOT NULL
);
CREATE INDEX audit_events_by_proposal ON audit_events (proposal_id, position);
CREATE INDEX audit_events_by_actor ON audit_events (actor, position);
CREATE INDEX audit_events_by_action ON audit_events (lower(action), position) WHERE action IS NOT NULL;
CREATE INDEX audit_events_by_status ON audit_events (status, position);
CREATE INDEX audit_events_by_task ON audit_events (task_id, position) WHERE kind = 'execute';
CREATE INDEX audit_events_apart ON audit_events (actor, position) WHERE proposal_id IS NULL;
CREATE INDEX audit_events_by_time ON audit_events (at, position);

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
    renews     TEXT,
    runner     TEXT,
    agent      TEXT,
    batch      TEXT,
    call_hash  TEXT,
    key_hash   TEXT
) WITHOUT ROWID;
CREATE INDEX proposals_by_status ON proposals (status, position);
CREATE INDEX proposals_by_requester ON proposals (requester, created_at);
CREATE INDEX proposals_by_channel ON proposals (channel) WHERE runner IS NOT NULL;
CREATE INDEX proposals_by_task ON proposals (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX proposals_by_renews ON proposals (renews) WHERE renews IS NOT NULL;
CREATE INDEX proposals_by_agent ON proposals (agent, position) WHERE agent IS NOT NULL;
CREATE INDEX proposals_by_batch ON proposals (batch) WHERE batch IS NOT NULL;
CREATE INDEX proposals_by_call ON proposals (call_hash, status) WHERE call_hash IS NOT NULL;
CREATE INDEX proposals_by_key ON proposals (key_hash) WHERE key_hash IS NOT NULL;

CREATE TABLE proposal_people (
    proposal_id TEXT NOT NULL,
    person      TEXT NOT NULL,
    PRIMARY KEY (proposal_id, person)
) WITHOUT ROWID;
CREATE INDEX proposal_people_by_person ON proposal_people (person);

-- The users and groups whom the rules let decide, so that they can find a proposal. It authorises nothing.
CREATE TABLE proposal_approvers (
    proposal_id TEXT NOT NULL,
    name        TEXT NOT NULL,
    PRIMARY KEY (proposal_id, name)
) WITHOUT ROWID;
CREATE INDEX proposal_approvers_by_name ON proposal_approvers (name);

-- Derived from the chains of paid proposals, and checked against them.
CREATE TABLE purchases (
    proposal_id TEXT PRIMARY KEY,
    subject     TEXT NOT NULL,
    action      TEXT NOT NULL,
    buyer       TEXT NOT NULL,
    millionths  INTEGER NOT NULL,
    currency    TEXT NOT NULL,
    at          TEXT NOT NULL,
    repeat_of   TEXT,
    charge      TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX purchases_by_subject ON purchases (subject, at);
CREATE INDEX purchases_by_buyer ON purchases (buyer, at);
CREATE INDEX purchases_by_time ON purchases (at);
CREATE INDEX purchases_reserved ON purchases (charge) WHERE charge = 'reserved';

-- A record is believed only if its hash is the latest that the audit log holds for that agent.
CREATE TABLE agents (
    name       TEXT PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    record     TEXT NOT NULL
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
    proposal_id TEXT NOT NULL UNIQUE,
    source      TEXT
);
CREATE INDEX tasks_by_assignee ON tasks (assignee, id);
CREATE INDEX tasks_by_channel ON tasks (channel, id);
CREATE INDEX tasks_by_requester ON tasks (requester, id);

-- Here and below, `about` is the id of a proposal, a batch or a task.
CREATE TABLE timers (
    about  TEXT NOT NULL,
    kind   TEXT NOT NULL,
    due_at TEXT NOT NULL,
    PRIMARY KEY (about, kind)
) WITHOUT ROWID;
CREATE INDEX timers_by_due ON timers (due_at);

-- What people still have to be shown. Queueing the same thing again changes its revision, which merges updates.
CREATE TABLE outbox (
    about     TEXT NOT NULL,
    topic     TEXT NOT NULL,
    recipient TEXT NOT NULL,
    revision  INTEGER NOT NULL,
    queued_at TEXT NOT NULL,
    PRIMARY KEY (about, topic, recipient)
) WITHOUT ROWID;
CREATE INDEX outbox_by_age ON outbox (queued_at);

CREATE TABLE cards (
    about   TEXT NOT NULL,
    channel TEXT NOT NULL,
    ts      TEXT NOT NULL,
    PRIMARY KEY (about, channel, ts)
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
