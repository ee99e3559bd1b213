"""Checks an export by docs/auditors/format.md, with none of Relaine's code. It raises on any fault."""

import json
import re
from datetime import datetime
from hashlib import sha256

from nacl.signing import VerifyKey
from rfc8785 import dumps

from tests.evidence.independent_passkeys import keeps_to_passkeys


def digest(label, value):
    data = value if isinstance(value, bytes) else dumps(value)
    return sha256(f"relaine/{label}/v1\n".encode() + data).hexdigest()


def verify(export, trust, roles, moves):
    """`roles` and `moves` are the manual's table of steps. Returns each proposal's last state."""

    def signed(label, value, signature, key_id, role, at):
        [key] = (key for key in trust["keys"] if (key["id"], key["role"]) == (key_id, role))
        assert key["first_position"] <= at <= key.get("last_position", at)
        message = f"relaine/{label}/v1\n".encode() + dumps(value)
        VerifyKey(bytes.fromhex(key["public_key"])).verify(message, bytes.fromhex(signature))

    header, *entries, ending = map(json.loads, export.splitlines())
    scope, head, at, previous, chains = header["scope"], ending["checkpoint"], 0, trust["installation"], {}
    trust = with_revocations(trust, header["trust"])
    rulebooks, grants, erasures = {}, {}, {}
    logged = {}
    for entry, line in zip(entries, export.splitlines()[1:-1], strict=True):
        event, link = entry["event"], entry.get("link")
        assert entry["hash"] == digest("event", event) and event["position"] > at
        if scope.keys().isdisjoint({"proposal_id", "task_id"}) and event["position"] > scope.get("first", 0):
            assert event["previous"] == previous
            assert event["position"] == at + 1 or event["kind"] == "restoration"
        at, previous = event["position"], entry["hash"]
        named = (link or {}).get("statement", {}).get("rulebook")
        if "rulebook" in entry:
            rulebooks[digest("rulebook", entry["rulebook"])] = entry["rulebook"]
            assert digest("rulebook", entry["rulebook"]) == (named or event["setting_hash"])
        assert not named or named in rulebooks or header["format"] == "relaine/evidence/v1"
        if "link_hash" in event:
            assert event["link_hash"] == digest("link", link) and link["log_position"] == at
            signed("link", link, entry["signature"], link["key_id"], roles[link["step"]], at)
            payload = line.partition(dumps(link) + b',"payload":')[2].rpartition(b',"signature":')[0]
            assert header["format"] != "relaine/evidence/v1" or payload == dumps(entry["payload"])
            if erasure := entry.get("erasure"):
                last = erasure["link"]
                signed("link", last, erasure["signature"], last["key_id"], "audit", last["log_position"])
                assert (link["position"], last["proposal_id"]) == (1, link["proposal_id"])
                assert (last["status"], last["step"], last["status"]) in moves and last["step"] == "erase"
                assert last["output_hash"] == digest("payload", erasure["payload"])
                erasures[link["proposal_id"]] = erasure
            erasure = erasures.get(link["proposal_id"])
            assert link["step"] != "erase" or link == erasure["link"]
            follows(link, payload, chains.setdefault(link["proposal_id"], []), moves, erasure)
            if not erasure:
                keeps_to_its_path(chains[link["proposal_id"]], trust, rulebooks)
            keeps_to_grants(chains[link["proposal_id"]], grants, rulebooks, erasures, is_whole=not scope)
            keeps_to_passkeys(
                chains[link["proposal_id"]], rulebooks, trust, None if scope else logged, digest
            )
        elif event["kind"] == "key":
            logged[event["setting"]] = json.loads(event["setting_hash"])
        elif event["kind"] == "grant_end":
            grants.pop("G" + event["proposal_id"][1:], None)
        elif event["kind"] == "restoration":
            grants.clear()
    assert scope or all(it["link"] in (link for link, _ in chains[name]) for name, it in erasures.items())
    audit = head["key_id"], "audit", head["position"]
    signed("head", {name: head[name] for name in head.keys() - {"signature"}}, head["signature"], *audit)
    if scope:
        events = sha256("".join(entry["hash"] for entry in entries).encode()).hexdigest()
        signed("seal", {"checkpoint": head, "events": events, "scope": scope}, ending["seal"], *audit)
    assert scope or (at, previous) == (head["position"], head["hash"])
    return {name: chain[-1][0]["status"] for name, chain in chains.items()}


def seconds(span):
    days, _, time = span.partition("T")
    units = ((days, {"Y": 365 * 86400, "D": 86400}), (time, {"H": 3600, "M": 60, "S": 1}))
    return sum(float(n) * of[unit] for part, of in units for n, unit in re.findall(r"([\d.]+)(\w)", part))


def keeps_to_grants(chain, grants, rulebooks, erasures, is_whole):
    link, said = chain[-1][0], chain[-1][0]["statement"]
    call = next((value for old, value in chain if old["step"] == "propose"), None)
    use = next((old for old, _ in chain if old["step"] == "rule" and old["actor"]["id"][:2] == "G-"), None)
    assert use or link["step"] != "rule" or chain[-2][0]["status"] == "received"
    if (link["step"], link["status"]) == ("review", "approved") and (bounds := said.get("grant")):
        rule = next(r for r in rulebooks[said["rulebook"]]["rules"] if digest("rule", r) == said["rule"])
        most = rule["grant"]
        assert said["self_approval"] is rule["self_approval"]
        span = datetime.fromisoformat(bounds["until"]) - datetime.fromisoformat(link["at"])
        assert bounds["same"] == most["same"] and bounds["calls"] <= most["calls"]
        assert span.total_seconds() <= seconds(most["max"])
        grants["G" + link["proposal_id"][1:]] = bounds | {"vote": link, "call": call, "used": 0}
    if use and (link is use or (link["step"] == "claim" and link["status"] in ("executing", "in_doubt"))):
        grant = grants.get(use["actor"]["id"])
        assert grant and link["at"] < grant["until"]
    if link is use:
        vote, first = grant["vote"], grant["call"]
        named = use["actor"]["id"], vote["actor"]["id"], grant["until"], vote["statement"]["rule"]
        assert (said["grant"], said["giver"], said["until"], said["rule"]) == named
        assert (
            grant["used"] < said["use"] <= min(grant["calls"], grant["used"] + 1 if is_whole else said["use"])
        )
        grant["used"] = said["use"]
        assert not any(old["statement"].get("own_vote") for old, _ in chain if old["step"] == "propose")
        assert all(call[name] == first[name] for name in ("requester", "action", "definition", "channel"))
        assert first["requester"]["kind"] == "agent" and first["drafted_by"]["kind"] != "model"
        assert not {"cost", "supersedes", "renews"} & set(first)
        for name in () if {call["proposal_id"], first["proposal_id"]} & erasures.keys() else grant["same"]:
            value = json.dumps(call["params"][name])
            assert value == json.dumps(first["params"][name]) and '"$hidden":' not in value
        askers = {*call["requesters"], call.get("on_behalf_of")}
        assert vote["statement"]["self_approval"] or said["giver"] not in askers


def follows(link, payload, chain, moves, erasure):
    step, said, last = link["step"], link["statement"], chain[-1][0] if chain else {}
    is_erased = erasure and link["position"] < erasure["link"]["position"]
    kept = erasure["payload"].get("snapshot") if is_erased and step == "propose" else json.loads(payload)
    chain.append((link, kept))
    label = {"propose": "snapshot", "batch": "batch"}.get(step, "payload")
    assert link["position"] == len(chain)
    assert payload == b"null" if is_erased else link["output_hash"] == digest(label, payload)
    assert is_erased or not erasure or step == "erase" or said["reason"] in ("late_success", "late_failure")
    assert link.get("input_hash") == last.get("output_hash")
    assert link.get("previous") == (digest("link", last) if last else None)
    assert (last.get("status", "none"), step, link["status"]) in moves
    if step in ("review", "answer", "rule", "claim", "execute", "resolve"):
        [(proposed, snapshot)] = (pair for pair in chain if pair[0]["step"] == "propose")
        assert said["fingerprint"] == proposed["output_hash"]
    if (step, link["status"]) == ("review", "approved"):
        approved = {old["actor"]["id"] for old, _ in chain if old["statement"].get("decision") == "approve"}
        askers = {*snapshot["requesters"], snapshot.get("on_behalf_of")}
        counted = approved if said["self_approval"] else approved - askers
        assert 1 <= said["quorum"] <= len(set(said["voters"])) and set(said["voters"]) <= counted
    if (step, link["status"]) == ("rule", "approved"):
        assert not {"cost", "supersedes", "renews"} & set(snapshot)
        assert snapshot["drafted_by"]["kind"] != "model" and snapshot["runner"] not in ("person", "review")
    if any(old["step"] == "propose" and value["runner"] == "person" for old, value in chain):
        assert step in ("propose", "rule", "answer", "expire", "withdraw", "restore", "erase")
    if step == "answer" and not is_erased:
        text, choices = chain[-1][1].get("text"), snapshot["params"]["choices"]
        assert (snapshot["runner"], link["actor"]["kind"]) == ("person", "person")
        assert bool(text) == (link["status"] == "succeeded") and (not (text and choices) or text in choices)


def verify_parcel(parcel, trust, at=None):
    """Returns its links. `at` is the position of the event that records it, if one does."""
    links = verify_parcel_links(parcel["links"], parcel["head"], trust, at)
    assert parcel["format"] == "relaine/parcel/v1"
    assert links[-1]["output_hash"] == digest("parcel", (parcel["salt"] + parcel["payload"]).encode())
    return links


def verify_parcel_links(signed_links, head, trust, at=None):
    def is_valid(key, position):
        return key["first_position"] <= position <= key.get("last_position", position)

    links, reached = {}, []
    for signed in signed_links:
        text = signed["link"].encode()
        link, name = json.loads(text), digest("parcel-link", text)
        [key] = (
            key for key in trust["keys" if "review" in link else "agents"] if key["id"] == link["key_id"]
        )
        message = b"relaine/parcel-link/v1\n" + text
        VerifyKey(bytes.fromhex(key["public_key"])).verify(message, bytes.fromhex(signed["signature"]))
        if "review" in link:
            assert key["role"] == "review" and is_valid(key, link["review"]["log_position"])
        else:
            assert key["agent"] == link["by"]
        assert "last_position" not in key if at is None else is_valid(key, at)
        assert link["installation"] == trust["installation"] and name not in links
        assert all(
            links[one["link"]]["output_hash"] == one["hash"] for one in link["inputs"] if "link" in one
        )
        links[name] = link

    def reach(name):
        if name and name not in reached:
            for one in links[name]["inputs"]:
                reach(one.get("link"))
            reached.append(name)

    reach(head)
    assert reached == list(links)
    return list(links.values())


def with_revocations(trust, header):
    ends = {key["id"]: key["last_position"] for key in header.get("agents", ()) if "last_position" in key}
    agents = [
        {"last_position": ends[key["id"]]} | key if key["id"] in ends else key
        for key in trust.get("agents", ())
    ]
    return trust | {"agents": agents}


def keeps_to_its_path(chain, trust, rulebooks):
    link, said = chain[-1][0], chain[-1][0]["statement"]
    call = next((value for old, value in chain if old["step"] == "propose"), {})
    path = call.get("path", {"links": []})
    links = {digest("parcel-link", it["link"].encode()): json.loads(it["link"]) for it in path["links"]}
    is_sent = link["step"] == "claim" and link["status"] in ("executing", "in_doubt")
    if "path" in call and (link["step"] == "propose" or is_sent):
        at = link["log_position"]
        *_, last = verify_parcel_links(path["links"], [*links][-1], trust, at)
        assert "edited_by" not in path or {"supersedes", "renews"} & set(call)
        if "payload" in path:
            assert last["output_hash"] == digest("parcel", (path["salt"] + path["payload"]).encode())
            given = {name: it for name, it in call["params"].items() if name not in path.get("defaults", ())}
            assert by_value(json.dumps(given)) == by_value(path["payload"])
        else:
            assert "hidden" in call or "edited_by" in path
    if said.get("decision") in ("approve", "allow") and said.get("rulebook") in rulebooks:
        for rule in rulebooks[said["rulebook"]]["rules"]:
            if "custody" in rule and digest("rule", rule) == said["rule"]:
                assert links and comes_through(links, [*links][-1], rule["custody"])
                is_edit = "edited_by" in path and call["runner"] != "review"
                assert not (is_edit and names_a_review(rule["custody"]))


def by_value(text):
    def number(digits):
        return int(float(digits)) if float(digits).is_integer() else float(digits)

    return json.dumps(json.loads(text, parse_float=number), sort_keys=True)


def names_a_review(agents):
    return any(name.startswith("review:") for name in agents)


def comes_through(links, name, agents):
    link = links[name]
    before = [one["link"] for one in link["inputs"] if "link" in one]
    if "review" in link:
        is_named = agents[-1] == f"review:{link['review']['action'].lower()}"
        left = (agents, agents[:-1]) if is_named else () if names_a_review(agents) else (agents,)
        return any(not rest or comes_through(links, it, rest) for it in before for rest in left)
    left = (agents, agents[:-1])
    return link["by"] == agents[-1] and (
        len(agents) == 1 or any(comes_through(links, it, rest) for it in before for rest in left)
    )
