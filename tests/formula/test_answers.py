import pytest

from arcsurv.formula import Outcome
from arcsurv.formula.answers import StatusReader, Unreadable


def reader_of(status, seen):
    outcome = Outcome.from_text(f"Surv(time, {status})")
    return StatusReader(outcome.settled_by({"time": [1] * len(seen), "s": seen}))


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("status", "seen", "answers"),
    [
        ("s", [0, 1], {"Event": 1, "censored.": 0, "yes": 1, "FALSE": 0, "1": 1, "0.0": 0}),
        ("s", [1, 2], {"event": 2, "no": 1, True: 2}),
        ("s == 2", [0, 1, 2], {"y": 2, "censored": 0, " ": None}),
        ("!s", [True, False], {"TRUE": 1, "yes": 1, True: 1, "no": 0, "event": 0, "censored": 1}),
        ("!s", [None], {"TRUE": 1, "event": 0}),
        ("s == 0", [0, 1], {"yes": 1, "event": 0}),
        ("s == 'no'", ["yes", "no"], {"Y": "yes", "false": "no", "event": "no"}),
        ("s == 'N'", [None], {"yes": "yes", "no": "N"}),
        ("s != 'TRUE'", [True, False], {"yes": True, "event": False}),
        ("s == 'Dead'", ["Alive", "Dead", "Lost"], {"DEAD": "Dead", "lost": "Lost"}),
        ("s == 'Dead'", [None], {"Alive": "Alive", "event": "Dead"}),
        ("s, censored=0", [0, 1, 2], {"2": 2, 1: 1, "censored": 0}),
        ("s, censored='no'", ["no", "a", "b"], {"B": "b", "censored": "no"}),
    ],
)
def test_answers_become_the_columns_own_values(status, seen, answers, typed):
    reader = reader_of(status, seen)
    assert {answer: reader.read(answer, typed) for answer in answers} == answers


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("status", "seen", "answers"),
    [
        ("s == 'Dead'", ["Alive", "Dead"], ["Deceased", "unknown", 1]),
        ("s == 'Dead'", [None], ["Deceased", "unknown"]),
        ("s != 'Alive'", [None], ["living", "unknown"]),
        ("s", [0, 1], ["2", "maybe"]),
        ("s", [1, 2], ["1"]),
        ("s, censored=0", [0, 1, 2], ["event", "yes"]),
        ("s, censored='no'", ["no", "a", "b"], ["c", 1]),
    ],
)
def test_what_would_be_a_guess_is_refused(status, seen, answers, typed):
    for answer in answers:
        with pytest.raises(Unreadable, match=r"type .* or censored"):
            reader_of(status, seen).read(answer, typed)


def test_a_number_in_a_sheet_is_ambiguous_unless_the_coding_is_zero_one():
    reader = reader_of("s", [1, 2])
    assert reader.read(1) == 1
    with pytest.raises(Unreadable, match="ambiguous"):
        reader.read(1, typed=True)
