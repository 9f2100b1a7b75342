"""The manual's links lead somewhere, and no page is left without one."""

import re

from tests.harness import CHECKOUT

MANUAL = set(CHECKOUT.glob("docs/**/*.md"))
PAGES = MANUAL | {
    *CHECKOUT.glob("*.md"),
    CHECKOUT / "client/README.md",
    CHECKOUT / "client-ts/README.md",
    CHECKOUT / "examples/README.md",
}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links():
    for page in sorted(PAGES):
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            yield page, link, (page.parent / path).resolve() if path else page, anchor


def test_each_link_reaches_its_file_and_heading():
    broken = [
        f"{page.relative_to(CHECKOUT)}: {link}"
        for page, link, target, anchor in links()
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, "\n".join(broken)


def test_each_page_of_the_manual_is_linked_from_another():
    assert MANUAL
    assert not MANUAL - {target for page, _, target, _ in links() if target != page}


def test_each_source_path_that_the_manual_names_exists():
    folders = "handoffs|roles_app|tests|templates|static|client|deploy|benchmarks"
    paths = {
        path for page in MANUAL for path in re.findall(f"`((?:{folders})/[a-z_/.-]*)`", prose(page))
    }
    assert len(paths) > 20
    assert not [path for path in paths if not (CHECKOUT / path).exists()]
