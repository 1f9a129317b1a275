import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_pages_match_the_code():
    generated = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    kept = {page.name: page.read_text("utf-8") for page in (DOCS / "reference").iterdir()}
    assert kept == generated, "run `make reference`"
