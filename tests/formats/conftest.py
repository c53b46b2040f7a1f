import pytest

from cli import profiles


@pytest.fixture
def shop(scratch):
    """Ten seconds of profiles.shop_rows, beside its source shop.py."""
    return profiles.save_shop(scratch)
