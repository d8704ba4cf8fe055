import pytest

from studio import Supervisor
from studio.conversation import Conversation
from tests.support.scripted import Scripted, calls

FILES = {
    "studio.toml": """
        models = { small = "lab/small", big = "lab/big" }
        agents.a = { tools = "model_set", llm = "small" }
    """,
    "switch.toml": 'triggers = "switch"\ntools = "model_set"',
    "pinned.toml": 'triggers = "pinned"\nllm = "small"',
}


async def switch(workspace, conversation, alias, approve=True):
    models = Scripted({"switch": [calls("model_set", alias=alias), "done"]})
    turn = workspace.turn(
        "switch", None, conversation, models=models, supervisor=Supervisor(approve_all=approve)
    )
    await turn.wait()
    assert [request.llm for request in models.requests] == ["small", "small"]
    return turn.trace.first_step.calls[0].status


async def test_it_lasts_for_the_session_only_and_a_skill_keeps_its_own_model(workspace_of):
    workspace = workspace_of(FILES)
    session = workspace.session()

    assert await switch(workspace, session, "big") == "ok"

    reopened = workspace.session(session.id)
    assert workspace.preview("hello", None, reopened).plan.llm == "big"
    assert workspace.preview("pinned", None, reopened).plan.llm == "small"
    assert workspace.preview("hello").plan.llm == "small"


@pytest.mark.parametrize(
    ("alias", "approve", "status"),
    [("big", False, "refused"), ("lab/big", True, "error"), ("local", True, "error")],
)
async def test_it_needs_approval_and_a_declared_alias(workspace_of, alias, approve, status):
    conversation = Conversation()
    assert await switch(workspace_of(FILES), conversation, alias, approve) == status
    assert conversation.llm is None
