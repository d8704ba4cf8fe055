"""All that a skill says of itself is learned from: name, description, when_to_use, exclusions and body."""

import pytest

from studio.routing.intent.training_set import training_set
from tests.routing.stays import verdict

DESCRIPTIONS = {
    "word-documents": "Create, read and edit Word documents: reports, letters and memos with headings, tables of "
    "contents and tracked changes. Do NOT use for spreadsheets, slide decks or PDFs.",
    "pdf": "Work with PDF files. Extract text and tables, merge and split, rotate pages, fill in forms and run OCR "
    "on scans. Use when the user mentions a .pdf file.",
    "code-review": "Review a diff or pull request for bugs, style and missing tests. Use before merging.",
    "sql-tuning": "Diagnose slow database queries. Reads query plans and proposes indexes for PostgreSQL and MySQL.",
    "kubernetes": "Deploy and debug workloads on a cluster, including pods, Helm charts and ingress.",
    "release-notes": "Turn the commits since the last tag into a changelog that customers can read.",
    "image-editing": "Resize, crop, compress and convert photos and other pictures.",
    "incident-report": "Write a blameless postmortem after an outage, with a timeline, root cause and action items.",
}
REQUESTS = {
    "word-documents": ["draft a memo to the board as a docx", "accept the tracked changes in my report"],
    "pdf": ["combine these three pdfs into one", "get the text out of this scanned contract"],
    "code-review": ["have a look over my PR before it goes in", "any bugs in this patch?"],
    "sql-tuning": ["this SELECT takes 40 seconds", "which index should the orders table have?"],
    "kubernetes": ["my pod is stuck in CrashLoopBackOff", "roll out the new helm chart to staging"],
    "release-notes": ["what changed since v2.3? write it up for users", "prepare the changelog"],
    "image-editing": ["make this jpeg smaller", "crop my profile photo to a square"],
    "incident-report": ["the site was down for an hour, write up what happened", "start a postmortem"],
}
UNRELATED = [
    "what should I cook tonight?",
    "how tall is Everest?",
    "good morning",
    "book me a flight to Lisbon",
]


def skill_md(name, description, body="Follow the steps.", more=""):
    return {f"{name}/SKILL.md": f'---\nname: {name}\ndescription: "{description}"\n{more}---\n{body}\n'}


@pytest.fixture
def repository(workspace_of):
    def make(*extra):
        files = [*(skill_md(name, text) for name, text in DESCRIPTIONS.items()), *extra]
        workspace = workspace_of({path: text for file in files for path, text in file.items()})
        return lambda message: workspace.preview(message).route

    return make


def test_descriptions_alone_select_most_requests_and_nothing_else(encoder, repository):
    route = repository()
    missed = [text for name, texts in REQUESTS.items() for text in texts if route(text).skills != (name,)]
    assert len(missed) <= 3, missed
    assert [text for text in UNRELATED if route(text).skills] == []


def test_what_a_skill_is_not_for_counts_against_it(either_model, repository):
    route = repository()
    for message in ("create a spreadsheet of our expenses", "edit my slide deck"):
        assert route(message).skills == (), message
        assert "it is not for" in verdict(route(message), "word-documents").reason
    assert route("edit the headings of this Word document").skills == ("word-documents",)


def test_an_exclusion_does_not_count_against_the_skill_that_does_it(encoder, repository):
    route = repository(skill_md("sheets", "Build and edit spreadsheets."))
    assert route("create a spreadsheet of our expenses").skills == ("sheets",)


@pytest.mark.parametrize(
    "skill",
    [
        skill_md(
            "helper",
            "Our in-house procedure.",
            more="when_to_use: When someone asks for holiday or sick leave.\n",
        ),
        skill_md(
            "helper",
            "Our in-house procedure.",
            "# Time off\n\nCheck the employee's holiday allowance, and file the leave request.",
        ),
    ],
    ids=["when_to_use", "body"],
)
def test_a_vague_description_is_helped_by_the_rest(encoder, repository, skill):
    assert repository(skill)("I'd like to request holiday leave in June").skills == ("helper",)


def test_a_name_tells_equal_descriptions_apart(encoder, repository):
    route = repository(
        *(skill_md(name, "File a request with the office.") for name in ("holiday", "expenses"))
    )
    assert route("file a request for a week's vacation").skills[0] == "holiday"
    assert route("file a request to reimburse my costs").skills[0] == "expenses"


@pytest.mark.parametrize(
    ("description", "exclusions"),
    [
        ("Edit letters. Not for invoices or receipts.", ("invoices", "receipts")),
        ("Edit letters, but never use it when the file is signed.", ("the file is signed",)),
        ("Briefe bearbeiten. Nicht für Rechnungen.", ("Rechnungen",)),
        ("Use when a card is not working for payments. Never miss a bill. No setup.", ()),
    ],
)
def test_only_a_statement_of_scope_is_an_exclusion(workspace_of, description, exclusions):
    library = workspace_of(skill_md("letters", description)).library()
    assert training_set(library, None).skills[0].exclusions == exclusions
