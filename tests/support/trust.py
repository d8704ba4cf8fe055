from studio.authoring.trust import Trust
from studio.workspace import Workspace


def trusted(root):
    """Agree to the code, commands and addresses that the workspace names now, so that the studio does not ask."""
    trust = Trust(root)
    trust.grant(trust.capabilities(Workspace(root).library()))
    return root
