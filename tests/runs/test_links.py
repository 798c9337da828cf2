"""The ids in what an operator pastes."""

import pytest

from ops.errors import Refused
from ops.runs.links import id_in, with_links_as_ids

DOCUMENT, PROJECT = "5a000001a94afbdd2c1bb228", "58851197aaecd9001b8227cc"
OF_THE_PROJECT = f"https://example.org/p/{PROJECT}"
DOWNLOAD = f"https://example.org/api/public/document/{DOCUMENT}/download"


@pytest.mark.parametrize(
    ("pasted", "id"),
    [
        (f" {DOCUMENT.upper()}\r", DOCUMENT),
        (f"{DOCUMENT}::p3::c0", DOCUMENT),
        (f"<{DOWNLOAD}/A%20file.pdf>", DOCUMENT),
        (f"{OF_THE_PROJECT}/documents?docIds={DOCUMENT}", DOCUMENT),
        (f"https://example.org/chunks/{DOCUMENT}%3A%3Ap1%3A%3Ac0", DOCUMENT),
        (f"{OF_THE_PROJECT}/project-documents/detail/{DOCUMENT}", DOCUMENT),
        (f"{OF_THE_PROJECT}/cp/{DOCUMENT}/details", DOCUMENT),
        (f"{OF_THE_PROJECT}/documents", PROJECT),
        (f"https://example.org/projects/eagle-{PROJECT}", f"eagle-{PROJECT}"),
        ("https://example.org/api/projects/207?full=1", "207"),
    ],
)
def test_the_id_is_found(pasted, id):
    assert id_in(pasted) == id


@pytest.mark.parametrize("pasted", ["https://example.org/search", f"https://example.org/{DOCUMENT}/{PROJECT}", "a b"])
def test_what_holds_no_one_id_is_refused(pasted):
    with pytest.raises(Refused):
        id_in(pasted)


@pytest.mark.parametrize(
    ("given", "ids"),
    [
        (f"{DOWNLOAD}; {OF_THE_PROJECT}/project-details", [DOCUMENT, PROJECT]),
        (f"{DOWNLOAD}/Maps,%20final.pdf,{OF_THE_PROJECT}", [DOCUMENT, PROJECT]),
        ([f"{DOWNLOAD}?a=1,b", "2,3"], [DOCUMENT, "2", "3"]),
        ("my ids.txt", "my ids.txt"),
    ],
)
def test_a_list_may_have_links(given, ids):
    assert with_links_as_ids(given) == ids


@pytest.mark.parametrize(
    "given",
    [
        f"{OF_THE_PROJECT}/project-documents/detail/{DOCUMENT[:20]}",
        f"{OF_THE_PROJECT}/project-documents/detail/",
        f"{OF_THE_PROJECT}/project-documents",
        f"{OF_THE_PROJECT}/\nproject-documents/detail/{DOCUMENT}",
        f"{OF_THE_PROJECT}/cp/engage-12/details",
        f"{DOWNLOAD}/Maps_2,1",
        f"{DOWNLOAD}?x=1,2",
    ],
)
def test_a_link_that_is_damaged_or_unclear_never_stands_for_a_project(given):
    with pytest.raises(ValueError, match="can't be read"):
        with_links_as_ids(given)
