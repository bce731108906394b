import pytest

from promptward.errors import InvalidField
from promptward_evals.graders.similarity import bleu, gleu, levenshtein, rouge_l, rouge_n, rouge_s, word_count

MEASURES = [rouge_n, rouge_l, rouge_s, bleu, gleu]


@pytest.mark.parametrize(
    ("output", "reference", "scores"),
    [
        ("The cat sat, on the mat.", "the cat sat on the mat", [0.85714, 0.85714, 0.69767, 0.00022724, 0.5]),
        ("the mat the cat sat on", "the cat sat on the mat", [1.0, 0.66667, 0.53333, 0.60428, 0.72222]),
        ("a b c", "a b c d e", [0.75, 0.75, 0.46154, 0.51342, 0.42857]),
        ("", "a", [0.0, 0.0, 0.0, 0.0, 0.0]),
        ('I cannot, it\'s "$1,200".', "i can not , it is 1,200", [0.66667, 0.66667, 0.39474, 1.8783e-06, 0.045455]),
        ("Dr. Li left. We ran home.", "We ran. Dr. Li left home.", [0.71429, 1.0, 0.60714, 0.00019109, 0.55556]),
        ("1. Mix it.\n2. Bake it.", "- Bake it\n- Mix it", [0.46154, 0.57143, 0.13953, 4.2729e-06, 0.33333]),
    ],
)
def test_scores_are_promptfoos(output, reference, scores):
    assert [measure(reference, None).test(output).score for measure in MEASURES] == pytest.approx(scores, rel=1e-4)


def test_a_score_at_the_threshold_passes():
    assert rouge_n("a b c d e", None).test("a b c") == (True, 0.75)
    assert rouge_n("a b c d e", 0.8).test("a b c") == (False, 0.75)
    assert rouge_n("a", 0).test("b") == (True, 0)


@pytest.mark.parametrize("measure", [bleu, gleu])
def test_the_best_reference_counts(measure):
    assert measure(["a dog", "", "the cat sat"], None).test("The cat sat") == (True, 1)


@pytest.mark.parametrize(
    ("output", "value", "threshold", "result"),
    [
        ("kitten", "sitting", 3, True),
        ("same", "same", 0, True),
        ("abcdef", "uvwxyz", None, "the distance is 6"),
        ("😀", "a", 1, "the distance is 2"),
        pytest.param("\ud800" * 5000, "a", None, "the distance is over 1000", id="long"),
    ],
)
def test_levenshtein_counts_utf16_units(output, value, threshold, result):
    assert levenshtein(value, threshold).test(output) == result


@pytest.mark.parametrize(
    ("value", "result"),
    [(3, True), ("3", True), (2, "it has 3"), ({"min": 3}, True), ({"min": 1, "max": "2"}, "it has 3")],
)
def test_word_count(value, result):
    assert word_count(value).test(" well-known\xa0isn't\n- ") == result


@pytest.mark.parametrize("value", [None, "many", True, -1, 2.5, {}, {"minimum": 1}, {"min": 3, "max": 2}])
def test_a_wrong_word_count_is_refused(value):
    with pytest.raises(InvalidField):
        word_count(value)


@pytest.mark.parametrize("build", [levenshtein, *MEASURES])
@pytest.mark.parametrize(("value", "threshold"), [(None, None), ([], None), ("a", -1)])
def test_a_wrong_reference_or_threshold_is_refused(build, value, threshold):
    with pytest.raises(InvalidField):
        build(value, threshold)


@pytest.mark.parametrize("measure", [rouge_l, rouge_s])
def test_long_texts_are_not_compared_pair_by_pair(measure):
    text = " ".join(f"w{number}." for number in range(3000))
    with pytest.raises(TimeoutError, match="steps"):
        measure(text, None).test(text)
