import pytest


@pytest.fixture(autouse=True, params=[(), ("--heap",)], ids=["cpu", "heap"])
def heap_flags(request, profd):
    """Every promise holds with the agent in the target too; see --every-heap."""
    profd.recording_flags = request.param
    return request.param
