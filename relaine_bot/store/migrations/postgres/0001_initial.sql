-- The same tables as in ../sqlite/0001_initial.sql, which says what each is for.
-- Text is compared byte by byte, as there, whatever the database's locale.

CREATE TABLE audit_events (
    position      BIGINT PRIMARY KEY CHECK (position > 0),
    previous      TEXT COLLATE "C" NOT NULL,
    at            TEXT COLLATE "C" NOT NULL,
    kind          TEXT COLLATE "C" NOT NULL,
    actor         TEXT COLLATE "C" NOT NULL,
    proposal_id   TEXT COLLATE "C",
    action        TEXT COLLATE "C",
    task_id       BIGINT,
    status        TEXT COLLATE "C",
    reason        TEXT COLLATE "C",
    link_position BIGINT,
    link_hash     TEXT COLLATE "C",
    setting       TEXT COLLATE "C",
    setting_hash  TEXT COLLATE "C",
    hash          TEXT COLLATE "C" NOT NULL
);
CREATE INDEX audit_events_by_proposal ON audit_events (proposal_id, position);
CREATE INDEX audit_events_by_actor ON audit_events (actor, position);
CREATE INDEX audit_events_by_action ON audit_events (lower(action), position) WHERE action IS NOT NULL;
CREATE INDEX audit_events_by_status ON audit_events (status, position);
CREATE INDEX audit_events_by_task ON audit_events (task_id, position) WHERE kind = 'execute';
CREATE INDEX audit_events_apart ON audit_events (actor, position) WHERE proposal_id IS NULL;
CREATE INDEX audit_events_by_time ON audit_events (at, position);

CREATE TABLE audit_head (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    head     TEXT COLLATE "C" NOT NULL
);

CREATE TABLE links (
    proposal_id TEXT COLLATE "C" NOT NULL,
    position    BIGINT NOT NULL,
    body        TEXT COLLATE "C" NOT NULL,
    signature   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (proposal_id, position)
);

CREATE TABLE payloads (
    proposal_id TEXT COLLATE "C" NOT NULL,
    position    BIGINT NOT NULL,
    body        TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (proposal_id, position)
);

CREATE TABLE receipts (
    proposal_id TEXT COLLATE "C" PRIMARY KEY,
    link_hash   TEXT COLLATE "C" NOT NULL
);

CREATE TABLE proposals (
    id         TEXT COLLATE "C" PRIMARY KEY,
    position   BIGINT NOT NULL,
    status     TEXT COLLATE "C" NOT NULL,
    channel    TEXT COLLATE "C" NOT NULL,
    requester  TEXT COLLATE "C" NOT NULL,
    created_at TEXT COLLATE "C" NOT NULL,
    task_id    BIGINT,
    renews     TEXT COLLATE "C",
    runner     TEXT COLLATE "C",
    agent      TEXT COLLATE "C",
    batch      TEXT COLLATE "C",
    call_hash  TEXT COLLATE "C",
    key_hash   TEXT COLLATE "C"
);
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
    proposal_id TEXT COLLATE "C" NOT NULL,
    person      TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (proposal_id, person)
);
CREATE INDEX proposal_people_by_person ON proposal_people (person);

CREATE TABLE proposal_approvers (
    proposal_id TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (proposal_id, name)
);
CREATE INDEX proposal_approvers_by_name ON proposal_approvers (name);

CREATE TABLE purchases (
    proposal_id TEXT COLLATE "C" PRIMARY KEY,
    subject     TEXT COLLATE "C" NOT NULL,
    action      TEXT COLLATE "C" NOT NULL,
    buyer       TEXT COLLATE "C" NOT NULL,
    millionths  BIGINT NOT NULL,
    currency    TEXT COLLATE "C" NOT NULL,
    at          TEXT COLLATE "C" NOT NULL,
    repeat_of   TEXT COLLATE "C",
    charge      TEXT COLLATE "C" NOT NULL
);
CREATE INDEX purchases_by_subject ON purchases (subject, at);
CREATE INDEX purchases_by_buyer ON purchases (buyer, at);
CREATE INDEX purchases_by_time ON purchases (at);
CREATE INDEX purchases_reserved ON purchases (charge) WHERE charge = 'reserved';

CREATE TABLE agents (
    name       TEXT COLLATE "C" PRIMARY KEY,
    token_hash TEXT COLLATE "C" NOT NULL UNIQUE,
    record     TEXT COLLATE "C" NOT NULL
);

CREATE TABLE tasks (
    id          BIGINT PRIMARY KEY,
    title       TEXT COLLATE "C" NOT NULL,
    description TEXT COLLATE "C",
    due         TEXT COLLATE "C",
    priority    TEXT COLLATE "C" NOT NULL,
    assignee    TEXT COLLATE "C",
    status      TEXT COLLATE "C" NOT NULL,
    channel     TEXT COLLATE "C" NOT NULL,
    requester   TEXT COLLATE "C" NOT NULL,
    proposal_id TEXT COLLATE "C" NOT NULL UNIQUE,
    source      TEXT COLLATE "C"
);
CREATE INDEX tasks_by_assignee ON tasks (assignee, id);
CREATE INDEX tasks_by_channel ON tasks (channel, id);
CREATE INDEX tasks_by_requester ON tasks (requester, id);

CREATE TABLE timers (
    about  TEXT COLLATE "C" NOT NULL,
    kind   TEXT COLLATE "C" NOT NULL,
    due_at TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (about, kind)
);
CREATE INDEX timers_by_due ON timers (due_at);

CREATE TABLE outbox (
    about     TEXT COLLATE "C" NOT NULL,
    topic     TEXT COLLATE "C" NOT NULL,
    recipient TEXT COLLATE "C" NOT NULL,
    revision  BIGINT NOT NULL,
    queued_at TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (about, topic, recipient)
);
CREATE INDEX outbox_by_age ON outbox (queued_at);

CREATE TABLE cards (
    about   TEXT COLLATE "C" NOT NULL,
    channel TEXT COLLATE "C" NOT NULL,
    ts      TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (about, channel, ts)
);

CREATE FUNCTION refuse_to_rewrite() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only';
END $$;

-- These fire for each statement, so they also refuse INSERT ... ON CONFLICT DO UPDATE.
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_events
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON links
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON payloads
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON receipts
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();
