import pytest

from ops.model.derived import DERIVED, with_derived

MAY, JUNE, JULY = (f"2021-0{month}-01T00:00:00.000Z" for month in (5, 6, 7))
ISSUED = {"_id": "c1", "name": "Certificate Issued"}
REFERRAL = {"_id": "p2", "name": "Referral"}
ACT_2002 = "2002 Environmental Assessment Act"


def derive(**fields):
    row = with_derived(fields)
    assert with_derived(row) == row
    return row


def assessments(**fields):
    return {each["legislationYear"]: each for each in derive(**fields)["assessments"]}


def phase_names(**fields):
    return {year: [phase["name"] for phase in each["phases"]] for year, each in assessments(**fields).items()}


def work(work_id, *phases, **fields):
    return {"trackWorkId": work_id, "workTypeId": 6, "phases": [{"name": name} for name in phases]} | fields


def test_a_project_without_eagle_data_or_works_has_empty_derived_fields():
    row = derive(name="Mine")
    assert {field: row[field] for field in DERIVED} == {"assessments": [], "phaseIds": [], "activeWork": None}


def test_an_assessment_has_the_apps_shape():
    period = {"commentPeriodId": "cp1", "label": "Draft", "startDate": JUNE, "endDate": JULY}
    documented = {"stage": "Referral", "name": "Referral", "phaseIds": ["p9"], "startDate": MAY, "documentCount": 4}
    row = derive(
        legislationYear=2002,
        currentPhaseName=REFERRAL | {"type": "projectPhase"},
        phaseHistory=["p1", REFERRAL, "", None],
        eacDecision=ISSUED,
        decisionDate="2021-07-01",
        review180Start=MAY,
        review45Start="1969-12-31T08:00:00.000Z",
        eaCertificate="M21-01",
        eacSigned="2021-06-30T17:00:00-07:00",
        eacExpires="soon",
        documentPhases=[entry | {"legislationYear": 2002} for entry in (documented, period)],
        phases=[{"name": "referral"}, {"name": "Scoping"}, {"name": "pre EA", "startDate": MAY}, {"name": ""}],
        works=[{"trackWorkId": 3}, {"trackWorkId": "4"}, {"trackWorkId": 5, "eaAct": "2018 Act"}],
        legislationTransitions=[{"fromYear": 1996, "date": MAY}, {"fromYear": 2002, "date": JULY}],
    )
    from_track = {"phaseIds": [], "startDate": None, "endDate": None, "source": "track"}
    assert row["assessments"] == [
        {
            "legislationYear": 2002,
            "act": ACT_2002,
            "phases": [
                from_track | {"stage": "Pre-EA", "stageRank": 0, "name": "pre EA", "startDate": MAY},
                documented | {"stageRank": 4, "endDate": None, "source": "documents"},
                from_track | {"stage": None, "stageRank": 6, "name": "Scoping"},
            ],
            "milestones": [
                {"name": "180-day review starts", "date": MAY},
                {
                    "name": "Public comment period",
                    "date": JUNE,
                    "endDate": JULY,
                    "commentPeriodId": "cp1",
                    "label": "Draft",
                },
                {"name": "Decision date", "date": JULY},
            ],
            "currentPhase": {"id": "p2", "name": "Referral"},
            "decision": {"id": "c1", "name": "Certificate Issued"},
            "decisionDate": JULY,
            "certificate": {"number": "M21-01", "signedDate": JULY, "expiresDate": None},
            "trackWorkIds": [3],
            "transitionDate": JULY,
        }
    ]
    assert row["phaseIds"] == ["p2", "p1", "p9"]


@pytest.mark.parametrize(
    ("fields", "years"),
    [
        ({"legislationYearList": [2018, "2002", 1999], "currentLegislationYear": "legislation_1996"}, [2002, 2018]),
        (
            {"legislationYearList": [1999], "currentLegislationYear": "legislation_1996", "legislationYear": 2002},
            [1996],
        ),
        ({"legislationYear": 2018, "legislation": ACT_2002}, [2018]),
        ({"legislation": "Building Canada Act"}, [2025]),
        ({"legislationYear": 1999, "legislation": "The 2002 Act"}, []),
        ({"legislationYear": 2018, "documentPhases": [{"legislationYear": 1996}]}, [1996, 2018]),
        ({"legislationYear": 2002, "works": [work(1, "Early Engagement")]}, [2002, 2018]),
    ],
)
def test_there_is_one_assessment_for_each_act(fields, years):
    assert list(assessments(**fields)) == years


def test_a_block_is_read_before_the_row_and_only_the_current_act_falls_back_to_the_row():
    fields = {
        "legislationYearList": [1996, 2002, 2018],
        "decisionDate": JULY,
        "legislation_2002": {"decisionDate": MAY},
    }
    assert [each["decisionDate"] for each in assessments(**fields).values()] == [None, MAY, JULY]
    assert assessments(**fields, legislation_2018={})[2018]["decisionDate"] is None


def test_phase_ids_come_from_the_row_and_then_each_block_by_year():
    blocks = {"legislation_2018": {"phaseHistory": ["d", "a"]}, "legislation_2002": {"currentPhaseName": "c"}}
    assert derive(currentPhaseName="a", phaseHistory=[{"_id": "b"}], **blocks)["phaseIds"] == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("year", "name", "stage", "rank"),
    [
        (1996, "Pre-EA", "Pre-Application", 0),
        (1996, "Evaluation", "Application Review", 1),
        (2002, "Evaluation", "Evaluation", 2),
        (2002, "Complete", "Post Decision", 5),
        (2018, "application development & review", "Application Development and Review", 3),
        (2018, "EAC Application Review", "Application Development and Review", 3),
        (2018, "Effects Assessment", "Effects Assessment and Recommendation", 4),
        (2018, "EAC Decision", "Referral and Decision", 5),
        (2018, "Referral", "Referral and Decision", 5),
        (2018, "Post Decision - Care & Maintenance", "Post Decision", 6),
        (2018, "Pre-EA", None, 7),
        (2025, "Complete", None, 0),
    ],
)
def test_a_track_phase_is_placed_among_its_acts_stages(year, name, stage, rank):
    (phase,) = assessments(legislationYear=year, phases=[{"name": name}])[year]["phases"]
    assert (phase["stage"], phase["stageRank"]) == (stage, rank)


@pytest.mark.parametrize(
    ("loser", "winner"),
    [
        (work(2, "lost", startDate=JULY), work(1, "won", isActive=True)),
        (work(2, "lost", startDate=MAY), work(1, "won", startDate=JULY)),
        (work(9, "lost"), work(10, "won")),
        (work(2, "lost", workTypeCode="amendment"), work(1, "won", workTypeId=1, workTypeCode="assessment")),
        (work(2, "lost", source="sheet"), work(1, "won")),
    ],
)
def test_one_assessment_work_speaks_for_each_act(loser, winner):
    for works in ([loser, winner], [winner, loser]):
        assert phase_names(works=works, phases=[{"name": "the row's"}]) == {2018: ["won"]}


def test_a_works_act_is_its_year_or_else_the_one_that_it_names():
    works = [work(1, "a", actYear=1996, eaAct=ACT_2002), work(2, "b", eaAct="EA Act (2002)"), work(3, "c")]
    assert phase_names(works=works) == {1996: ["a"], 2002: ["b"], 2018: ["c"]}


def test_without_named_phases_in_its_works_a_project_uses_its_own():
    fields = {"works": [work(1)], "phases": [{"name": "a", "eaActName": "1996 Act"}, {"name": "b"}]}
    assert phase_names(**fields, legislationYearList=[2018, 2025]) == {1996: ["a"], 2018: ["b"], 2025: []}
    assert phase_names(**fields, legislationYear=2002) == {1996: ["a"], 2002: ["b"]}
    assert phase_names(**fields) == {1996: ["a"]}


@pytest.mark.parametrize(("decision", "name"), [("c1", "Certificate Issued"), ("c2", None)])
def test_a_bare_id_takes_the_name_that_its_assessment_had(decision, name):
    before = derive(legislationYear=2002, eacDecision=ISSUED)
    assert assessments(**before | {"eacDecision": decision})[2002]["decision"] == {"id": decision, "name": name}


def test_the_sort_keys_placeholder_is_no_phase_and_the_apps_spelling_of_none_stays():
    row = derive(legislationYear=2002)
    assert row["assessments"][0]["currentPhase"] is None
    row["assessments"][0]["currentPhase"] = {"id": None, "name": None}
    assert with_derived(row) == row


@pytest.mark.parametrize(
    ("decisions", "number", "holders"),
    [
        ([ISSUED, ISSUED, "c9"], "M21-01", [2002]),
        (["c8", "c9", {"_id": "c2", "name": "Withdrawn"}], "M21-01", [2002]),
        ([None, None, None], "M21-01", [2018]),
        *[([ISSUED, None, None], number, []) for number in ("Withdrawn", "m21-01", "M21-011", None)],
    ],
)
def test_a_certificate_goes_on_the_assessment_that_issued_it(decisions, number, holders):
    years = [1996, 2002, 2018]
    blocks = {f"legislation_{year}": {"eacDecision": each} for year, each in zip(years, decisions, strict=True)}
    found = assessments(legislationYearList=years, eaCertificate=number, **blocks)
    assert [year for year in years if found[year]["certificate"]] == holders


@pytest.mark.parametrize(("dial", "is_hidden"), [(0, True), (3, True), (4, False), (None, False)])
def test_what_a_dial_hides_from_the_public_is_not_derived_from(dial, is_hidden):
    secrets = {"currentPhaseName": REFERRAL, "eacDecision": ISSUED, "decisionDate": JULY}
    others = {"eaCertificate": "M21-01", "works": [work(77, "Scoping", isActive=True)]}
    dials = dict.fromkeys(secrets | others, dial)
    row = derive(legislationYearList=[2002, 2018], legislation_2002=secrets, **secrets, **others, vis=dials)
    derived = repr([row[field] for field in DERIVED])
    shown = [text for text in ("p2", "Issued", JULY, "M21-01", "77", "Scoping") if text in derived]
    assert len(shown) == (0 if is_hidden else 6)


def test_document_phases_are_read_whatever_their_dial():
    entry = {"legislationYear": 2002, "name": "Referral"}
    assert phase_names(documentPhases=[entry], vis={"documentPhases": 0}) == {2002: ["Referral"]}


def test_assessments_from_the_apps_phase_catalog_are_left_alone():
    stored = {"assessments": [{"phases": [{"catalogId": None}]}], "phaseIds": ["x"], "activeWork": {"trackWorkId": 1}}
    row = derive(**stored, legislationYear=2002, eacDecision=ISSUED)
    assert stored.items() <= row.items()
    assert row["eacDecisionSort"] == "Certificate Issued"


@pytest.mark.parametrize(
    ("works", "active_id"),
    [
        ([work(1), work(None, isActive=True), work(2, isActive="true")], None),
        ([work(1, isActive=True), work(2, isActive=True, workTypeId=7), work(3)], 1),
        ([work(9, isActive=True, workTypeId=7), work(10, isActive=True, workTypeId=7)], 10),
    ],
)
def test_the_active_work_is_an_assessment_or_else_the_newest(works, active_id):
    assert (derive(works=works)["activeWork"] or {}).get("trackWorkId") == active_id


@pytest.mark.parametrize(
    ("fields", "phase"),
    [
        ({"legislationYear": 2018, "currentPhaseName": REFERRAL}, "Referral"),
        ({"legislationYear": 2002, "currentPhaseName": REFERRAL}, "Open"),
        ({"legislationYear": 2018}, "Open"),
    ],
)
def test_the_active_works_phase_is_eagles_under_the_current_act_or_else_its_first_open_one(fields, phase):
    phases = [{"name": "Done", "isCompleted": True}, {"name": "Open"}, {"name": "Later"}]
    active = work(1, isActive=True, workType="Assessment", phases=phases)
    summary = {"trackWorkId": 1, "eaAct": None, "workType": "Assessment", "currentPhase": phase}
    assert derive(works=[active], **fields)["activeWork"] == summary


def test_an_active_work_that_is_not_tracks_is_named_by_its_own_id():
    summary = derive(works=[{"workId": "w1", "source": "demi", "isActive": True}])["activeWork"]
    assert summary == {"trackWorkId": None, "workId": "w1", "eaAct": None, "workType": None, "currentPhase": None}
