import pytest
import tomli_w

from studio.messages import Message
from studio.routing.route import Query


@pytest.fixture(params=["lexical", "encoder"])
def either_model(request):
    if request.param == "encoder":
        request.getfixturevalue("encoder")


@pytest.fixture
def routing(workspace_of):
    """Make a workspace from {skill: keys}, and get a function from a conversation to its last route."""

    def make(skills, config=""):
        files = {f"{name}.toml": tomli_w.dumps(keys) for name, keys in skills.items()}
        workspace = workspace_of(files | {"studio.toml": config})

        def route(*said, **options):
            library = workspace.library()
            roles = ("user", "assistant")
            history = [Message(role=roles[at % 2], content=text) for at, text in enumerate(said[:-1])]
            agent = library.config.agent_name(options.pop("agent", None))
            return workspace.router(library).route(Query(said[-1], agent, history=history, **options))

        route.workspace = workspace
        return route

    return make
