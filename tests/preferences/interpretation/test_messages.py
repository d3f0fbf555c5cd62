import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.feedback import KINDS, MAX_TEXT
from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.domain.scope import Scope
from terret_preferences.interpretation import NOTHING, key, read, read_statement
from terret_preferences.interpretation.english.terms import _entries
from tests.benchmarks import bench_reading
from tests.preferences.interpretation.labelled import BATCHES, said, wordings
from tests.support.reference import reference


@pytest.mark.parametrize("batch", BATCHES, ids=lambda batch: batch.stem)
def test_wordings_have_the_labelled_effect_and_kind(batch):
    readings = [(one, read(one.message)) for one in wordings(batch)]
    wrong = [one.message.text for one, reading in readings if not one.has_effect_of(reading)]
    unlike = [one.message.text for one, reading in readings if not one.has_kind_of(reading)]
    assert len(wrong) <= 0.1 * len(readings), wrong
    assert len(unlike) <= 0.1 * len(readings), unlike
    assert not [one.message.text for one, reading in readings if one.kind == "refused" and reading.signals]


@pytest.mark.parametrize("change", [str.upper, str.lower, lambda text: f"  {text.replace(chr(39), '’')}  "])
def test_case_and_apostrophes_change_nothing(change):
    for one in wordings(BATCHES[0]):
        changed = said(change(one.message.text), one.message.task, one.message.setting)
        assert [s[:4] for s in read(changed).signals] == [s[:4] for s in read(one.message).signals], changed


def test_the_shared_scenarios_give_just_the_evidence_that_they_need():
    for scenario in json.loads(reference("cases/feedback.json").read_text())["scenarios"]:
        events = [KINDS[event.pop("type")](agent="a", user="ann", **event) for event in scenario["events"]]
        signals = [signal for event in events for signal in read(event).signals]
        for expected in scenario["expect"]:
            fitting = {
                "=".join(filter(None, (signal.aspect, signal.value)))
                for signal in signals
                if signal.scope.task in (None, key(expected["task"]))
                and signal.scope.setting in (None, key(expected.get("setting")))
            }
            assert set(expected["served"]) <= fitting, scenario["name"]
        stated = {signal.aspect for signal in signals if signal.kind == "standing"}
        ended = {signal.aspect for signal in signals if signal.kind == "withdrawal"}
        served = {name.partition("=")[0] for expected in scenario["expect"] for name in expected["served"]}
        assert stated - ended <= served, scenario["name"]


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("Keep status reports short.", "shorter"),
        ("Use a friendly tone", "casual"),
        ("No emoji, please", "none"),
        ("Ask before you act", "ask"),
        ("Keep the schedule loose", None),
        ("Pick a table by the window", None),
        ("Keep meetings short", None),
    ],
)
def test_a_statement_becomes_an_aspect_only_if_no_word_is_lost(words, value):
    assert getattr(read_statement(words, None), "value", None) == value


@pytest.mark.parametrize("role", ["agent", "tool"])
def test_only_the_user_is_heard(role):
    assert read(said("Always use bullet points.", role=role)) == NOTHING


@pytest.mark.parametrize("name", ["Status Reports", "status_report", "status-reports", "StatusReport"])
def test_a_task_has_one_key(name):
    assert key(name) == key(key(name)) == "status report"


def test_a_withdrawal_comes_before_what_replaces_it():
    reading = read(said("From now on make emails detailed. Forget what I said about short emails."))
    assert [signal[:4] for signal in reading.signals] == [
        ("withdrawal", "length", None, Scope("email")),
        ("standing", "length", "longer", Scope("email")),
    ]


def test_an_exception_is_kept_in_the_users_words():
    text = "Always use bullets, except in emails."
    assert read(said(text)).signals == (("standing", OTHER, None, Scope(), text, None),)


@pytest.mark.parametrize(
    "order", ["keep the schedule loose", "keep meetings short", "pick a table by the window", "fly direct"]
)
def test_a_style_word_about_the_world_is_kept_in_the_users_words(order):
    text = f"From now on, {order}."
    assert read(said(text)).signals == (("standing", OTHER, None, Scope(), text, None),)


def test_a_style_word_about_the_task_in_hand_holds_for_that_task():
    signals = read(said("From now on, keep meetings short.", "meeting")).signals
    assert [signal[:4] for signal in signals] == [("standing", "length", "shorter", Scope("meeting"))]


def test_not_always_ends_a_rule_and_sets_none():
    signals = read(said("Reports don't always need to be short.")).signals
    assert [signal[:3] for signal in signals] == [("withdrawal", "length", "shorter")]


def test_refusing_tables_ends_that_rule_and_leaves_the_other_formats_open():
    signals = read(said("Never use tables.")).signals
    assert [signal[:3] for signal in signals] == [
        ("withdrawal", "format", "table"),
        ("standing", OTHER, None),
    ]


def test_only_other_keeps_words_and_only_its_own():
    signals = read(said('Thanks. Always be brief, and never say "delve".')).signals
    assert [(signal.aspect, signal.words) for signal in signals] == [
        ("length", None),
        (OTHER, "and never say 'delve'."),
    ]


def test_real_corrections_of_fact_teach_at_most_one_in_a_hundred():
    reference("data/feedback")
    taught, total = bench_reading.corrections()
    assert total == 341
    assert max(taught.values()) <= 0.01 * total


PIECES = st.sampled_from(sorted({phrase for phrase, _, _ in _entries() if phrase.count(" ") < 2}))


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(PIECES | st.sampled_from([*",.:?\n\"'", "always", "not"]) | st.text(max_size=4), max_size=12))
def test_any_text_gives_a_valid_reading(pieces):
    for signal in read(said(" ".join(pieces), "status report", "on call")).signals:
        if signal.aspect == OTHER:
            assert signal.value is None
        elif signal.kind != "withdrawal":
            assert signal.value in ASPECTS[signal.aspect].values
            assert signal.words is None


@pytest.mark.parametrize(
    "piece",
    [
        "a",
        " ",
        "\n",
        ":",
        ".",
        '"',
        " 'a",
        "<a>",
        "never ",
        "short ",
        "always be short, ",
        "not too ",
        "x - ",
        "1,",
    ],
)
def test_the_longest_text_is_read_at_once(piece):
    """Quadratic work on 200,000 characters would take minutes."""
    text = (piece * MAX_TEXT)[:MAX_TEXT]
    start = time.process_time()
    read(said(text))
    read(KINDS["edit"](agent="a", user="ann", before=text, after=text[: MAX_TEXT // 3] + "b"))
    assert time.process_time() - start < 3
