-- What each rulebook meant, without secrets. Events and decisions name one by the hash of its body.
CREATE TABLE rulebooks (
    hash TEXT PRIMARY KEY,
    body TEXT NOT NULL
) WITHOUT ROWID;

CREATE TRIGGER rulebooks_no_update BEFORE UPDATE ON rulebooks
BEGIN SELECT RAISE(ABORT, 'rulebooks is append-only'); END;
CREATE TRIGGER rulebooks_no_delete BEFORE DELETE ON rulebooks
BEGIN SELECT RAISE(ABORT, 'rulebooks is append-only'); END;
CREATE TRIGGER rulebooks_no_replace BEFORE INSERT ON rulebooks
WHEN EXISTS (SELECT 1 FROM rulebooks WHERE hash = NEW.hash)
BEGIN SELECT RAISE(ABORT, 'rulebooks is append-only'); END;

-- One person's votes, edits and withdrawals.
CREATE INDEX audit_events_by_deed ON audit_events (actor, reason, position) WHERE reason IS NOT NULL;

-- The one person who reads this copy of a card. Empty for a card in a channel.
ALTER TABLE cards ADD COLUMN reader TEXT NOT NULL DEFAULT '';

-- To be proposed as an assignee does not show anyone the proposal.
DELETE FROM proposal_people
WHERE EXISTS (SELECT 1 FROM proposals WHERE id = proposal_people.proposal_id AND runner = 'task')
  AND NOT EXISTS (
    SELECT 1 FROM audit_events WHERE proposal_id = proposal_people.proposal_id
      AND link_hash IS NOT NULL AND +actor = 'person:' || proposal_people.person)
  AND EXISTS (
    SELECT 1 FROM payloads WHERE proposal_id = proposal_people.proposal_id AND position = 2
      AND CASE WHEN json_valid(body) THEN
        json_extract(body, '$.params.assignee') = proposal_people.person
        AND instr(json_extract(body, '$.requesters'), '"' || proposal_people.person || '"') = 0 END);

-- By the clock of that moment, so that a timer is not left waiting when the clock is put back.
ALTER TABLE timers ADD COLUMN set_at TEXT NOT NULL DEFAULT '';
CREATE INDEX timers_by_setting ON timers (set_at);

-- Letters in one lane wait for each other, and for no others.
ALTER TABLE outbox ADD COLUMN lane TEXT NOT NULL DEFAULT '3';
DROP INDEX outbox_by_age;
CREATE INDEX outbox_by_lane ON outbox (lane, queued_at);

-- The cards that a channel would not take.
CREATE TABLE held (
    about   TEXT NOT NULL,
    channel TEXT NOT NULL,
    since   TEXT NOT NULL,
    PRIMARY KEY (about, channel)
) WITHOUT ROWID;
CREATE INDEX held_by_channel ON held (channel, since);

-- The Home tabs that are kept up to date, with what each was last given.
CREATE TABLE homes (
    person  TEXT PRIMARY KEY,
    seen_at TEXT NOT NULL,
    cards   TEXT NOT NULL,
    digest  TEXT NOT NULL
) WITHOUT ROWID;

-- When each person last pressed a button, by Slack's clock. The halves of a double click may reach two replicas.
CREATE TABLE presses (
    person       TEXT PRIMARY KEY,
    milliseconds INTEGER NOT NULL
) WITHOUT ROWID;

-- The hidden values of each open proposal, with their salts, encrypted. A backup leaves them out.
CREATE TABLE hidden_values (
    proposal_id TEXT PRIMARY KEY,
    sealed      TEXT NOT NULL
);

-- Whom each card of an agent has notified, or has spared because its `leader` had.
CREATE TABLE pings (
    card_id     TEXT NOT NULL,
    topic       TEXT NOT NULL,
    place       TEXT NOT NULL,
    name        TEXT NOT NULL,
    agent       TEXT NOT NULL,
    proposal_id TEXT NOT NULL,
    proposed_at TEXT NOT NULL,
    leader      TEXT NOT NULL,
    pinged_at   TEXT NOT NULL,
    PRIMARY KEY (card_id, topic, place, name)
) WITHOUT ROWID;
CREATE INDEX pings_by_stream ON pings (agent, topic, place, name, proposed_at);
CREATE INDEX pings_by_leader ON pings (leader, name);

-- A payload may go only once the log records an erasure later in its chain.
DROP TRIGGER payloads_no_delete;
CREATE TRIGGER payloads_no_delete BEFORE DELETE ON payloads
WHEN NOT EXISTS (
    SELECT 1 FROM audit_events
    WHERE proposal_id = OLD.proposal_id AND kind = 'erase' AND link_position > OLD.position)
BEGIN SELECT RAISE(ABORT, 'payloads is append-only'); END;

-- One row: how far `keep_payloads` has come.
CREATE TABLE retention (
    period_seconds INTEGER PRIMARY KEY,
    notice_seconds INTEGER NOT NULL,
    clock          TEXT NOT NULL,
    ticked_at      TEXT NOT NULL,
    position       INTEGER NOT NULL
) WITHOUT ROWID;
