from hypothesis import given, strategies as st

from studio import Conversation
from studio.messages import Message, ToolCall
from studio.models.openai_format import calls_as_text
from studio.models.sent_messages import difference, rebuild
from tests.support.chains import files, run
from tests.support.scripted import Scripted

said = st.builds(Message, role=st.sampled_from(["user", "assistant", "tool"]), content=st.sampled_from("abc"))
called = st.just(Message(role="assistant", tool_calls=(ToolCall(id="1", name="look"),)))
conversations = st.lists(said | called, max_size=12)


@given(conversations, conversations)
def test_any_messages_are_rebuilt_exactly(planned, sent):
    assert rebuild(planned, difference(planned, sent)) == sent


@given(conversations, st.integers(0, 12), st.booleans())
def test_a_trimmed_history_is_not_stored_again(history, cut, as_text):
    planned = [Message(role="system", content="prompt"), *history]
    kept = [planned[0], *history[cut:]]
    parts = difference(planned, list(calls_as_text(kept)) if as_text else kept) or ()
    assert len(parts) <= 2 and not any(part.message for part in parts)


async def test_a_request_for_a_repair_is_in_the_events(workspace_of):
    workspace, conversation = workspace_of(files(start={"output": {"type": "object"}})), Conversation()
    await run(workspace, {"start": "{}"}, conversation)
    trace = await run(workspace, models := Scripted({"start": ["words", "{}"]}), conversation)
    rebuilt = [conversation.sent_messages(trace, trace.first_step, attempt) for attempt in trace.attempts]
    assert rebuilt == [list(request.messages) for request in models.requests]
    assert [attempt.sent is not None for attempt in trace.attempts] == [False, True]
