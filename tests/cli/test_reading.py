"""`relaine read` and `relaine eval`, as real processes."""

import json

import pytest

from tests.support.model import faulty_ollama  # noqa: F401

CASES = [
    {
        "text": "done #3",
        "language": "en",
        "action": "update_task",
        "params": {"task_id": 3, "status": "done"},
    },
    {"text": "on doit peindre", "language": "fr", "action": "create_task", "params": {"title": "peindre"}},
    {"text": "we must sing \x1b[2J", "language": "en", "group": "[traps]", "outcome": "unsupported"},
]


@pytest.fixture
def relaine(idle_bot, faulty_ollama):  # noqa: F811
    async def relaine(*arguments, **options):
        model = {"ollama_host": faulty_ollama.host, "model": faulty_ollama.name}
        return await idle_bot.cli(*arguments, **(model | options))

    return relaine


@pytest.fixture
def cases(tmp_path, faulty_ollama):  # noqa: F811
    """The model declines the second case and drafts the third. Its first reply is to the warm-up."""
    sing = {"action": "create_task", "params": {"title": "sing"}, "rationale": "A song."}
    faulty_ollama.replies = ["", {"action": "none"}, sing]
    (file := tmp_path / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in CASES))
    return str(file)


async def test_read_prints_one_line_and_stores_nothing(relaine, idle_bot):
    finished = await relaine("read", 'add "R&amp;D" for me tomorrow', "--now", "2026-03-11T23:30-08:00")
    assert json.loads(finished.out) == {
        "outcome": "draft",
        "action": "create_task",
        "params": {"title": "R&D", "due": "2026-03-12", "assignee": "UME"},
        "read_by": "quick",
        "message": "",
    }
    assert finished.code == 0 and not idle_bot.data.exists()


async def test_read_answers_every_line_and_succeeds_whatever_the_outcome(relaine, dead_address):
    lines = ["\ufeffdone #3", "", "sing a song", "x" * 4001, "d\0o\0", "termine #4"]
    finished = await relaine("read", "-", stdin="\r\n".join(lines), ollama_host=dead_address)
    rows = [json.loads(line) for line in finished.out.splitlines()]
    assert [row["outcome"] for row in rows] == ["draft", "needs_input", "error", "error", "error", "draft"]
    causes = zip(rows[1:5], ["empty", "cannot be reached", "4,000", "UTF-8"], strict=True)
    assert finished.code == 0 and all(cause in row["message"] for row, cause in causes)


async def test_read_refuses_a_time_that_it_cannot_place(relaine):
    finished = await relaine("read", "done #3", "--now", "03/04/2026")
    assert finished.code == 2 and "--now takes" in finished.err


async def test_eval_scores_by_language_and_reader(relaine, cases):
    scores = json.loads((await relaine("eval", cases, "--json")).out)
    assert [scores["all"][key] for key in ("cases", "right", "declined", "wrong_draft")] == [3, 1, 1, 1]
    assert (scores["by_language"]["fr"]["declined"], scores["by_reader"]["quick"]["right"]) == (1, 1)
    assert [miss["case"]["text"] for miss in scores["misses"]] == [case["text"] for case in CASES[1:]]


async def test_eval_prints_its_misses_and_a_table_as_plain_text(relaine, cases):
    finished = await relaine("eval", cases)
    assert finished.code == 0 and "\x1b" not in finished.out
    assert all(words in finished.out for words in (r"sing \u{001B}[2J", "Wrong drafts", "[traps]", "33%"))


async def test_eval_gives_no_score_without_a_model(relaine, dead_address):
    finished = await relaine("eval", ollama_host=dead_address)
    assert (finished.code, finished.out) == (2, "") and "cannot be reached" in finished.err
