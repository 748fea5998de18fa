import pytest
from analysis.hunt import Hunt


@pytest.fixture
def hunt(tmp_path):
    return Hunt(tmp_path)
