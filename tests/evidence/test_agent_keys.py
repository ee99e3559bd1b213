"""Agents' public keys are on the record, and stay as they were through whatever an operator does."""

import json
from pathlib import Path

import pytest

from relaine_bot.evidence import Trust
from relaine_bot.evidence.agent_signer import AgentSigner


@pytest.fixture
def operator(relaine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RELAINE_DATA_DIR", "data")
    assert relaine("agent", "add", "extractor").code == 0
    assert relaine("agent", "key", "extractor", "--output", "first.key").code == 0
    return relaine


def standing(relaine):
    """Whether each key still counts, by its id."""
    return {key.id: not key.is_revoked for key in Trust.parse(relaine("keys", "show").out.encode()).agents}


def id_in(name):
    return AgentSigner.read(Path(name)).key_id


def test_a_key_is_its_owners_alone_and_nothing_replaces_it_by_accident(operator):
    written, own = Path("first.key").read_text(), json.loads(operator("keys", "show").out)["keys"][0]
    assert Path("first.key").stat().st_mode & 0o777 == 0o600

    for arguments, cause in [
        (["extractor", "--output", "first.key", "--replace"], "never written over"),
        (["extractor", "--output", "second.key"], "Add --replace"),
        (["filer", "--output", "nowhere/second.key"], "cannot be written"),
        (["filer", "--public-key", json.loads(written)["public_key"]], "already the key of extractor"),
        (["filer", "--public-key", own["public_key"]], "Relaine's own"),
        (["filer", "--public-key", "00" * 32], "Ed25519"),
        (["filer", "--revoke"], "has no key"),
        (["filer"], "Give --output"),
    ]:
        refused = operator("agent", "key", *arguments)
        assert refused.code and cause in refused.err

    assert Path("first.key").read_text() == written and not Path("second.key").exists()
    assert standing(operator) == {id_in("first.key"): True}
    assert operator("export", "--output", "log.jsonl").code == 0
    assert json.loads(written)["private_key"] not in Path("log.jsonl").read_text()


def test_replacing_and_revoking_are_on_the_record_and_for_good(operator):
    first, second, keyed_only = id_in("first.key"), *map(AgentSigner.generate, ("extractor", "filer"))
    operator("agent", "key", "extractor", "--public-key", second.public.public_key, "--replace")
    operator("agent", "key", "filer", "--public-key", keyed_only.public.public_key)
    assert standing(operator) == {first: False, second.key_id: True, keyed_only.key_id: True}

    assert all("is revoked too" in operator("agent", "revoke", name).out for name in ("extractor", "filer"))

    assert not any(standing(operator).values())
    assert "stays so" in operator("agent", "key", "filer", "--public-key", second.public.public_key).err
    audit = operator("audit").out
    assert audit.count("recorded a key") == audit.count("revoked a key") == 3 and first in audit
    assert operator("verify").code == 0


def test_the_first_format_lists_only_relaines_own_keys(operator):
    assert operator("export", "--format", "v1", "--output", "v1.jsonl").code == 0
    header = json.loads(Path("v1.jsonl").read_text().splitlines()[0])
    for trust in (header["trust"], json.loads(operator("keys", "show", "--format", "v1").out)):
        assert set(trust) == {"installation", "keys", "successions"}


def test_an_exports_header_is_believed_that_a_key_was_revoked_but_not_that_one_was_added(operator):
    trusted = Trust.parse(operator("keys", "show").out.encode())
    operator("agent", "key", "extractor", "--output", "second.key", "--replace")
    operator("export", "--output", "log.jsonl")
    claimed = Trust.model_validate(json.loads(Path("log.jsonl").read_text().splitlines()[0])["trust"])

    assert len(claimed.agents) == 2
    assert trusted.joined_with(claimed).agents == claimed.agents[:1]


@pytest.mark.parametrize("by_recovery", [False, True])
def test_keys_outlast_a_rotation_and_no_backup_brings_a_revoked_one_back(operator, by_recovery):
    operator("agent", "key", "filer", "--output", "filer.key")
    assert operator("keys", "rotate").code == operator("backup", "-o", "backup.db").code == 0
    Path("trust.json").write_text(operator("keys", "show").out)
    operator("agent", "key", "extractor", "--revoke")
    for path in Path("data").glob("relaine.db*"):
        path.unlink()
    shown = operator("keys", "show")
    assert Trust.parse(shown.out.encode()) and "Only Relaine's own keys" in shown.err

    if by_recovery:
        Path("data/keys/trusted.json").unlink()
        assert operator("keys", "recover", "--trust", "trust.json", "--backup", "backup.db").code == 0
    else:
        assert operator("restore", "backup.db").code == 0

    assert standing(operator) == {id_in("first.key"): False, id_in("filer.key"): True}
    assert "agents" not in json.loads(operator("keys", "show", "--format", "v1").out)
    assert operator("verify", "--trust", "trust.json").code == 0
