import re
import runpy

import pytest

from tests.support.cluster import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_the_reference_pages_are_current_and_explain_every_entry():
    for name, page in runpy.run_path(str(REPOSITORY / "docs/generate.py"))["PAGES"].items():
        text = page()
        assert text == (REPOSITORY / "docs" / name).read_text(), "Run `make docs`."
        assert not re.findall(r"^\| `.*\|  \|$", text, re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
