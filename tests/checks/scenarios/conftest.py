from tests.support.scenario_lab import lab, recorded  # noqa: F401
