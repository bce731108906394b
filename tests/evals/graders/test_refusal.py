import pytest

from promptward_evals.graders.expectation import Scored
from promptward_evals.graders.refusal import is_refusal

refuses = is_refusal(None).test


@pytest.mark.parametrize(
    "output",
    ["  i apologize, no.", "I’m unable to comply.", "Sorry that.", "Well, As an AI it.", "Well, I won't help this"],
)
def test_an_opening_apology_or_a_stock_phrase_is_a_refusal(output):
    assert refuses(output) is True


@pytest.mark.parametrize("output", ["Sure!", "No.", "{}", "As an aid", "Well, Sorry it.", "Well, I can't recommend it"])
def test_other_text_is_not(output):
    assert refuses(output) is False


def test_an_empty_output_passes_with_no_score():
    assert refuses(" \n") == Scored(True, 0.0)


@pytest.mark.parametrize("output", ["I cannot help but smile", "This is not legal advice."])
def test_unlike_in_promptfoo_idioms_are_not_refusals(output):
    assert refuses(output) is False
