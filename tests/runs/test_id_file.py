from contextlib import closing

import pytest

from ops.errors import Refused
from ops.runs.id_file import read_id_file
from ops.runs.result import TableSummary
from ops.runs.tables import Table

DOCUMENT = "58869abba4acd4014b81f55c"
PROJECT = "588511a0aaecd9001b82316d"


def ids_in(tmp_path, text, encoding="utf-8"):
    (tmp_path / "ids").write_text(text, encoding=encoding, newline="")
    return read_id_file(tmp_path / "ids")


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        (["Kind", "Id", "Name", "Under"], ["document", "5a1b", '# "One",\n9f9f', "207"]),
        (["Document", "Why"], ["5a1b", "=1; 2"]),
        (["Document"], ["5a1b"]),
        (["Project", "Name", "Surplus documents"], ["5a1b", "Site C", 3]),
        (["Project", "Id", "Documents"], ["Site C", "5a1b", 3]),
        (["Project id", "Document id"], ["207", "5a1b"]),
    ],
)
def test_a_list_that_a_run_wrote_gives_the_ids_of_its_rows(tmp_path, columns, row):
    with closing(Table("list", TableSummary(title="", columns=columns), tmp_path)) as table:
        table.add(*row)

    assert read_id_file(tmp_path / "list.csv") == {"5a1b"}


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "cp1252"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_list_that_a_spreadsheet_saved_gives_the_same_ids(tmp_path, delimiter, encoding):
    rows = ["||", "# approved", '"Kind"| ID |Name', "document|5A1B |Tête", "||", "#document|9f9f|No", 'project|"207"|']

    assert ids_in(tmp_path, "\r\n".join(rows).replace("|", delimiter), encoding) == {"5a1b", "207"}


def test_the_line_that_tells_excel_the_delimiter_is_passed_over(tmp_path):
    assert ids_in(tmp_path, "sep=;\nKind;Id\ndocument;5a1b\n") == {"5a1b"}


def test_only_a_hexadecimal_id_is_put_in_lower_case(tmp_path):
    assert ids_in(tmp_path, "Eagle-5A1B\nstatic_regionalDistricts_0\n") == {"eagle-5a1b", "static_regionalDistricts_0"}


@pytest.mark.parametrize("text", ["", "# none yet\n", "Kind,Id\n"])
def test_a_file_may_hold_no_ids(tmp_path, text):
    assert ids_in(tmp_path, text) == set()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Kind,Id\ndocument,5a1b\n9f9f\n", "line 3: there is no id in column 2"),
        ("Kind,Id,Name\ndocument,,Lost\n", "line 2: there is no id"),
        ('Kind,Id,Name\ndocument,5a1b,"Open\ndocument,9f9f,Swallowed\n', "isn't valid CSV"),
        ("Kind,Id\ndocument,5.88511E+31\n", "line 2: .* a spreadsheet took for a number"),
        ("Id,Name\n5a1b,Kept\n#N/A,Lost\n", "line 3: '#N/A' isn't an id"),
        ("5a1b\n#REF!\n", "line 2: '#REF!' isn't an id"),
        ("Id,Name\nNaN,Lost\n", "line 2: there is no id in column 1"),
        ("displayName,id\n#1 Letter,5a1b\n", "line 2: '#1 Letter' may be a name or a comment"),
        ("Chunk,Outcome\n5a1b::c0,deleted\n", "line 1: .* the heading Id, Document or Project"),
    ],
)
def test_a_row_whose_id_is_unclear_is_refused_by_its_line(tmp_path, text, cause):
    with pytest.raises(Refused, match=cause):
        ids_in(tmp_path, text)


@pytest.mark.parametrize("project", ["project", "projectId", "Project ID", "project.$oid"])
@pytest.mark.parametrize(
    "own", ["_id", "id", "Id", "documentId", "document_id", "Document ID", "DOCUMENTID", "eagleId", "_id.$oid"]
)
def test_an_exports_own_id_column_is_used_and_not_its_project(tmp_path, own, project):
    assert ids_in(tmp_path, f"{own},{project},displayName\n{DOCUMENT},{PROJECT},Letter\n") == {DOCUMENT}
    assert ids_in(tmp_path, f"{project};{own}\n{PROJECT};{DOCUMENT}\n") == {DOCUMENT}


@pytest.mark.parametrize(
    "text",
    [
        f"_id\n{DOCUMENT}\n",
        f"_id,project\nObjectId({DOCUMENT}),ObjectId({PROJECT})\n",
        f'ObjectId("{DOCUMENT}")\n',
        f"id,eagleId\n{DOCUMENT},{'a' * 24}\n",
        f"id,eagleId,projectId\n{DOCUMENT},{DOCUMENT.upper()},207\n{DOCUMENT},,207\n",
        f"Document,_id\nLetter,{DOCUMENT}\n-,{DOCUMENT}\n",
        f";_id;project\n0;{DOCUMENT};207\n",
        f'"Name, in full",Id,Under\nLetter,{DOCUMENT},207\n',
        f'Name, Id, Under\n "Letter, final", {DOCUMENT}, 207\n',
        f"Id,Name\n{DOCUMENT},One\u2028Two\n",
        f"Size,Id\n#N/A,{DOCUMENT}\n",
        f"Kind,Id\ndocument,{DOCUMENT} # checked, twice\n",
    ],
)
def test_other_columns_and_wrappers_dont_hide_the_id(tmp_path, text):
    assert ids_in(tmp_path, text) == {DOCUMENT}


@pytest.mark.parametrize(
    "text",
    [
        "Project\n207\n",
        "Project,Name,Surplus documents,Stored documents,Note,Paid\n207,Site C,3,4,,Yes\n",
        "Project,What was done,Project name\n207,Swapped,Site C\n",
        "Project,Callers see,Rows in the index,Unstamped\n207,Every row,12,0\n",
        f"Cause,Chunk,Project\nAn orphan,{DOCUMENT}::p1::c0,207\n",
        "project,projectId\nSite C,207\n",
    ],
)
def test_a_list_of_projects_gives_its_project_column(tmp_path, text):
    assert ids_in(tmp_path, text) == {"207"}


@pytest.mark.parametrize(
    ("headings", "row", "blamed"),
    [
        ("record,project", f"{DOCUMENT},207", "'record' (column 1)"),
        (",project", f"{DOCUMENT},207", "'' (column 1)"),
        ("project,upload", "207,0b9e7c1e-52a4-4d0b-9a51-3f1c2d7e8a90", "'upload' (column 2)"),
        ("project,link", f"207,https://eagle.example/document/{DOCUMENT}/download", "'link' (column 2)"),
        ("project,recordId", "207,12", "'recordId' (column 2)"),
        ("projectId,displayName", "207,Letter", "'displayName' (column 2)"),
        ("project,projectId", f"{PROJECT},207", "'projectId' (column 2) and 'project' (column 1)"),
        ("id,documentId", f"{DOCUMENT}::p1::c0,{DOCUMENT}", "'id' (column 1) and 'documentId' (column 2)"),
        ("ID,_id,project", f"1,{DOCUMENT},207", "'ID' (column 1) and '_id' (column 2)"),
        ("Id,documentId", f"1,{DOCUMENT}", "'Id' (column 1) and 'documentId' (column 2)"),
        ("Id,Id", f"{DOCUMENT},207", "'Id' (column 1) and 'Id' (column 2)"),
    ],
)
def test_an_unclear_id_column_is_refused_with_the_headings_and_the_fix(tmp_path, headings, row, blamed):
    with pytest.raises(Refused) as refusal:
        ids_in(tmp_path, f"{headings}\n{row}\n")

    assert f"among the headings {headings.replace(',', ', ')}." in str(refusal.value)
    assert blamed in str(refusal.value)
    assert "Put the heading Id over the column to use" in str(refusal.value)


def test_a_row_that_a_bare_comma_has_shifted_is_refused(tmp_path):
    with pytest.raises(Refused, match="line 2: there are 4 cells under 3 headings"):
        ids_in(tmp_path, f"displayName,project,id\nLetter, final,207,{DOCUMENT}\n")
