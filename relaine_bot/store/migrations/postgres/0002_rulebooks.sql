-- The same as ../sqlite/0002_rulebooks.sql, which says what each part is for.

CREATE TABLE rulebooks (
    hash TEXT COLLATE "C" PRIMARY KEY,
    body TEXT COLLATE "C" NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON rulebooks
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();

CREATE INDEX audit_events_by_deed ON audit_events (actor, reason, position) WHERE reason IS NOT NULL;

ALTER TABLE cards ADD COLUMN reader TEXT COLLATE "C" NOT NULL DEFAULT '';

-- The payload is searched as text, since PostgreSQL's JSON refuses an escaped NUL.
DELETE FROM proposal_people
WHERE EXISTS (SELECT 1 FROM proposals WHERE id = proposal_people.proposal_id AND runner = 'task')
  AND NOT EXISTS (
    SELECT 1 FROM audit_events WHERE proposal_id = proposal_people.proposal_id
      AND link_hash IS NOT NULL AND actor = 'person:' || proposal_people.person)
  AND EXISTS (
    SELECT 1 FROM payloads WHERE proposal_id = proposal_people.proposal_id AND position = 2
      AND strpos(body, '"params":{"assignee":"' || proposal_people.person || '"') > 0
      AND strpos(substring(body FROM '"requesters":\[[^]]*'), '"' || proposal_people.person || '"') = 0);

ALTER TABLE timers ADD COLUMN set_at TEXT COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX timers_by_setting ON timers (set_at);

ALTER TABLE outbox ADD COLUMN lane TEXT COLLATE "C" NOT NULL DEFAULT '3';
DROP INDEX outbox_by_age;
CREATE INDEX outbox_by_lane ON outbox (lane, queued_at);

CREATE TABLE held (
    about   TEXT COLLATE "C" NOT NULL,
    channel TEXT COLLATE "C" NOT NULL,
    since   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (about, channel)
);
CREATE INDEX held_by_channel ON held (channel, since);

CREATE TABLE homes (
    person  TEXT COLLATE "C" PRIMARY KEY,
    seen_at TEXT COLLATE "C" NOT NULL,
    cards   TEXT COLLATE "C" NOT NULL,
    digest  TEXT COLLATE "C" NOT NULL
);

CREATE TABLE presses (
    person       TEXT COLLATE "C" PRIMARY KEY,
    milliseconds BIGINT NOT NULL
);

CREATE TABLE hidden_values (
    proposal_id TEXT COLLATE "C" PRIMARY KEY,
    sealed      TEXT COLLATE "C" NOT NULL
);

CREATE TABLE pings (
    card_id     TEXT COLLATE "C" NOT NULL,
    topic       TEXT COLLATE "C" NOT NULL,
    place       TEXT COLLATE "C" NOT NULL,
    name        TEXT COLLATE "C" NOT NULL,
    agent       TEXT COLLATE "C" NOT NULL,
    proposal_id TEXT COLLATE "C" NOT NULL,
    proposed_at TEXT COLLATE "C" NOT NULL,
    leader      TEXT COLLATE "C" NOT NULL,
    pinged_at   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (card_id, topic, place, name)
);
CREATE INDEX pings_by_stream ON pings (agent, topic, place, name, proposed_at);
CREATE INDEX pings_by_leader ON pings (leader, name);

CREATE FUNCTION refuse_unless_erased() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (
        SELECT 1 FROM audit_events
        WHERE proposal_id = OLD.proposal_id AND kind = 'erase' AND link_position > OLD.position
    ) THEN
        RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only';
    END IF;
    RETURN OLD;
END $$;
DROP TRIGGER append_only ON payloads;
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON payloads
FOR EACH STATEMENT EXECUTE FUNCTION refuse_to_rewrite();
CREATE TRIGGER only_erased BEFORE DELETE ON payloads
FOR EACH ROW EXECUTE FUNCTION refuse_unless_erased();

CREATE TABLE retention (
    period_seconds BIGINT PRIMARY KEY,
    notice_seconds BIGINT NOT NULL,
    clock          TEXT COLLATE "C" NOT NULL,
    ticked_at      TEXT COLLATE "C" NOT NULL,
    position       BIGINT NOT NULL
);
