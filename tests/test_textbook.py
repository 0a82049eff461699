import doctest
import math
import random
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from mailfilter import Fisher, NaiveBayes, tokenize

ROOT = Path(__file__).parents[1]
GOOD = "Nobody owns the water.", "the quick rabbit jumps fences", "the quick brown fox jumps"
BAD = "buy pharmaceuticals now", "make quick money at the online casino"

both_methods = pytest.mark.parametrize("method", [NaiveBayes, Fisher])


def trained(classifier, times=1):
    for label, texts in {"good": GOOD, "bad": BAD}.items():
        for text in texts * times:
            classifier.train(text, label)
    return classifier


@pytest.mark.parametrize(("method", "good", "bad"), [(NaiveBayes, 0.09375, 0.1), (Fisher, 0.412087, 0.701169)])
def test_the_worked_example(method, good, bad):
    classifier = trained(method())
    assert classifier.classify("quick rabbit") == "good"
    assert classifier.classify("quick money") == "bad"
    assert classifier.scores("quick money") == pytest.approx({"good": good, "bad": bad}, abs=1e-6)


def test_a_threshold_holds_a_label_back_until_the_evidence_grows():
    verdicts = [trained(NaiveBayes(thresholds={"bad": 3.0}), n).classify("quick money", "unknown") for n in range(2, 7)]
    assert verdicts == ["unknown", "unknown", "unknown", "bad", "bad"]


def test_a_minimum_lets_the_next_label_win():
    verdicts = [trained(Fisher(minimums={"bad": 0.75}), n).classify("quick money", "unknown") for n in range(2, 7)]
    assert verdicts == ["good", "good", "bad", "bad", "bad"]
    assert trained(Fisher(minimums={"bad": 0.9, "good": 0.9})).classify("quick money", "unknown") == "unknown"


def test_the_smoothing_has_parameters():
    scores = trained(NaiveBayes(weight=2, assumed=0.1)).scores("money")
    assert scores == pytest.approx({"good": 0.6 * 0.2 / 3, "bad": 0.4 * (0.5 + 0.2) / 3})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("It's a DOG-eat-dog world", ["dog", "eat", "dog", "world"]),
        (f"{'a' * 19} {'b' * 20}", ["a" * 19]),
        ("Größe ПРИВЕТ", ["größe", "привет"]),
        ("免费发票\N{IDEOGRAPHIC FULL STOP}好", ["免费", "费发", "发票", "好"]),
        ("新しいiPhoneケース", ["iphone", "新し", "しい", "ケー", "ース"]),
    ],
)
def test_the_default_tokenizer(text, words):
    assert tokenize(text) == words


@both_methods
def test_three_labels_and_a_tokenizer_of_ones_own(method):
    classifier = method(tokenizer=iter)
    for label in "abc", "mno", "xyz":
        classifier.train(label, label)
    assert [classifier.classify(text) for text in ("ab", "on", "zya")] == ["abc", "mno", "xyz"]


@both_methods
def test_only_a_bag_counts_repeats(method):
    as_set, as_bag = method(), method(bag_of_words=True)
    for classifier in as_set, as_bag:
        classifier.train("red red red blue", "warm")
        classifier.train("red blue blue blue", "cold")
    assert as_set.classify("red red blue", "tie") == "tie"
    assert as_bag.classify("red red blue") == "warm"
    assert as_bag.classify("red blue blue") == "cold"


@both_methods
def test_stop_words_and_the_commonest_words_count_for_nothing(method):
    expected = trained(method()).scores("money")
    assert trained(method(stop_words=["the", "quick"])).scores("the quick money") == expected
    assert trained(method(drop_commonest=2)).scores("the quick money") == expected


def test_the_commonest_words_follow_the_training():
    chance, counts, classifier = random.Random(1), Counter(), NaiveBayes(drop_commonest=5)
    for _ in range(200):
        words = {f"word{chance.randrange(30)}" for _ in range(6)}
        counts.update(words)
        classifier.train(" ".join(words), "only")
        dropped = counts.keys() - dict(classifier.top_words("only", 30))
        assert sorted(counts[word] for word in dropped) == sorted(counts.values())[-5:]


@both_methods
def test_top_words(method):
    classifier = trained(method())
    assert classifier.top_words("good", 1)[0][0] == "jumps"
    assert "the" not in dict(classifier.top_words("bad", 7))
    with pytest.raises(ValueError, match="nothing was trained as 'ugly'"):
        classifier.top_words("ugly")


@both_methods
@pytest.mark.parametrize("bag_of_words", [False, True])
def test_nothing_to_go_on(method, bag_of_words):
    classifier = method(bag_of_words=bag_of_words)
    assert classifier.scores("anything") == {}
    assert classifier.classify("anything", "unknown") == "unknown"
    classifier.train("", "empty")
    classifier.train("some words", "full")
    assert classifier.classify("never seen") is classifier.classify("") is None


@both_methods
def test_long_texts_do_not_underflow(method):
    first, second, unseen = (" ".join(f"{stem}{n}" for n in range(20_000)) for stem in ("one", "two", "new"))
    classifier = method()
    classifier.train(first, "first")
    classifier.train(second, "second")
    assert classifier.classify(second) == classifier.classify(f"{unseen} two1") == "second"
    scores, logs = classifier.scores(second), classifier.log_scores(second)
    assert scores["second"] > scores["first"]
    assert -math.inf < logs["first"] < logs["second"] <= 0


@pytest.mark.parametrize("words", [1, 7, 60])
@pytest.mark.parametrize("assumed", [0.001, 0.36, 0.37, 0.6])
def test_fishers_tail_keeps_its_digits_near_0_and_near_1(words, assumed):
    mean = -words * Decimal(assumed).ln()
    exact = sum(mean**count / math.factorial(count) for count in range(words)).ln() - mean
    logs = trained(Fisher(assumed=assumed)).log_scores(" ".join(f"new{n}" for n in range(words)))
    assert logs["good"] == pytest.approx(float(exact), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        (NaiveBayes, {"weight": 0}),
        (NaiveBayes, {"assumed": 1}),
        (NaiveBayes, {"thresholds": {"bad": 0.5}}),
        (Fisher, {"minimums": {"bad": 75}}),
        (Fisher, {"drop_commonest": -1}),
        (Fisher, {"stop_words": "the"}),
    ],
)
def test_a_wrong_option_is_named(method, option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        method(**option)


def test_importing_the_package_does_not_load_numpy():
    code = "import sys, mailfilter; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_examples_in_the_manual(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, attempted = doctest.testfile("docs/library.md", module_relative=False)
    assert attempted and not failed
