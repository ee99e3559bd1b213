"""The manual's links, and the pages that other files name."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]+))?\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    known = {page: anchors(page) for page in PAGES}
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in known[target])
    ]
    assert broken == []


def test_every_page_that_the_source_names_is_there():
    named = {
        name
        for folder in ("relaine_bot", "benchmarks", "deploy", "examples", "tests")
        for file in (ROOT / folder).rglob("*.*")
        if file.suffix in {".py", ".toml", ".po", ".ts", ".service", ".yml", ".html"}
        if not {".venv", "node_modules"} & set(file.relative_to(ROOT).parts)
        for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text("utf-8"))
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
