"""The harness's own checks can fail, and its tests do not leak into each other."""

import pytest

from handoffs.models import Event
from tests.harness import assert_accessible, eventually


@pytest.mark.parametrize("turn", [1, 2])
def test_a_live_stack_starts_each_test_empty_and_mends_what_was_killed(stack, turn):
    assert not Event.objects.exists()
    assert stack.client().get("/readyz").status_code == 200
    if turn == 1:
        stack.kill("redis")


def test_axe_passes_a_sound_page_and_fails_an_unsound_one(page):
    sound = '<html lang="en"><title>Queue</title><main><h1>Queue</h1></main>'
    page.set_content(sound)
    assert_accessible(page)
    page.set_content(sound + "<input>")
    with pytest.raises(AssertionError, match="label"):
        assert_accessible(page)


def test_eventually_says_what_stayed_false():
    with pytest.raises(AssertionError, match="Still 0"):
        eventually(lambda: 0, timeout=0.1)
