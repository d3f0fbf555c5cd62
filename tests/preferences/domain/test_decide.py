"""Given a user's events, when a command, then these events."""

from datetime import UTC, datetime, timedelta

from terret.errors import Invalid, NotFound
from terret.events.preferences import PreferenceShared
from terret_preferences.domain import PROFILE, SHARING
from terret_preferences.domain.commands import (
    AnswerQuestion,
    RecordServedTask,
    RemovePreference,
    StatePreference,
    WeighFeedback,
    WithdrawPreference,
)
from terret_preferences.domain.events import (
    FeedbackRead,
    PreferenceInferred,
    PreferenceMoved,
    PreferenceStated,
    QuestionAsked,
    TaskServed,
    Want,
)
from terret_preferences.domain.scope import EVERYWHERE, Scope
from terret_preferences.domain.settings import MinerSettings
from terret_preferences.domain.sharing import MIN_USERS, ShareMostHeld
from tests.support.decider import given

AT = datetime(2030, 1, 1, tzinfo=UTC)
STAMP = {"agent": "support", "at": AT}
EMAIL = Scope("email")
SHORTER = (Want("length", "shorter", False),)
INFERRED = PreferenceInferred(
    **STAMP, preference="p", aspect="length", value="shorter", scope=EMAIL, why="repeated"
)
ASKED = QuestionAsked(**STAMP, question="q", aspect="length", scope=EMAIL)


def stated(id, value, why="stated", aspect="length"):
    return PreferenceStated(
        **STAMP, preference=id, aspect=aspect, value=value, scope=EMAIL, feedback=1, why=why
    )


def moved(id, state, why, feedback=None):
    return PreferenceMoved(**STAMP, preference=id, state=state, why=why, feedback=feedback)


def corrections(count, scope=EMAIL):
    return [
        FeedbackRead(**STAMP, feedback=id, kind="style", scope=scope, wants=SHORTER) for id in range(count)
    ]


def state(value, at=AT):
    return StatePreference("support", 1, "length", value, EMAIL, at=at, new_id="new")


def weigh(kind, wants=(), scope=EMAIL):
    return WeighFeedback("support", 9, kind, scope, wants=wants, miner=MinerSettings(), at=AT, new_id="p")


def test_a_statement_replaces_an_older_one():
    given(PROFILE, stated("old", "longer")).when(state("shorter")).then(
        moved("old", "superseded", "replaced", feedback=1), stated("new", "shorter")
    )


def test_stating_an_inference_confirms_it():
    given(PROFILE, *corrections(3), INFERRED).when(state("shorter")).then(stated("p", "shorter"))


def test_a_late_statement_changes_nothing():
    given(PROFILE, stated("old", "longer")).when(state("shorter", AT - timedelta(days=1))).then()


def test_a_withdrawal_in_own_words_ends_only_what_is_on_its_subject():
    history = [stated(id, None, aspect="other") for id in ("miles", "euros")]
    withdrawal = WithdrawPreference("support", "other", None, EVERYWHERE, named=frozenset({"miles"}), at=AT)
    given(PROFILE, *history).when(withdrawal).then(moved("miles", "withdrawn", "taken_back"))


def test_a_preference_is_removed_once():
    removal = RemovePreference("support", "p", at=AT)
    removed = given(PROFILE, stated("p", "longer")).when(removal).then(moved("p", "removed", "removed"))
    given(PROFILE, stated("p", "longer"), *removed).when(removal).then_refused("no such", NotFound)


def test_praise_with_nothing_to_weigh_it_against_is_not_recorded():
    given(PROFILE).when(weigh("praise")).then()
    given(PROFILE, *corrections(1)).when(weigh("praise")).then(FeedbackRead)


def test_the_third_correction_starts_a_trial():
    given(PROFILE, *corrections(1)).when(weigh("style", SHORTER)).then(FeedbackRead)
    given(PROFILE, *corrections(2)).when(weigh("style", SHORTER)).then(FeedbackRead, INFERRED)


def test_two_inferences_from_one_correction_get_two_ids():
    wants = (*SHORTER, Want("tone", "casual", False))
    earlier = [FeedbackRead(**STAMP, feedback=id, kind="style", scope=EMAIL, wants=wants) for id in range(2)]
    scenario = given(PROFILE, *earlier).when(weigh("style", wants))
    _, first, second = scenario.then(FeedbackRead, PreferenceInferred, PreferenceInferred)
    assert (first.preference, second.preference) == ("p", "p-2")


def test_a_task_joins_a_trial_once():
    record = RecordServedTask("support", "task", EMAIL, {"p": False}, at=AT)
    served = given(PROFILE, *corrections(3), INFERRED).when(record).then(TaskServed)
    given(PROFILE, *corrections(3), INFERRED, *served).when(record).then()


def test_an_answer_is_a_statement_and_must_fit_its_question():
    def answer(chosen):
        return AnswerQuestion("support", 1, "q", chosen, at=AT, new_id="new")

    given(PROFILE, ASKED).when(answer(1)).then(stated("new", "longer", "answered"))
    given(PROFILE, stated("p", "longer"), ASKED).when(answer(2)).then(moved("p", "withdrawn", "answered"))
    given(PROFILE, ASKED).when(answer(3)).then_refused("data.chosen", Invalid)
    given(PROFILE).when(answer(0)).then_refused("data.question", Invalid)


def test_a_value_is_shared_once_when_enough_hold_it_and_it_leads():
    def share(**holders):
        return ShareMostHeld("support", "length", "email", holders)

    given(SHARING).when(share(shorter=MIN_USERS - 1)).then()
    given(SHARING).when(share(shorter=MIN_USERS, longer=MIN_USERS)).then()
    shared = given(SHARING).when(share(shorter=MIN_USERS)).then(PreferenceShared)
    given(SHARING, *shared).when(share(shorter=MIN_USERS + 1)).then()
    given(SHARING, *shared).when(share(shorter=MIN_USERS, longer=MIN_USERS + 1)).then(PreferenceShared)


def test_a_shared_count_falls_and_is_taken_back():
    def share(**holders):
        return ShareMostHeld("support", "length", "email", holders)

    shared = given(SHARING).when(share(shorter=MIN_USERS + 5)).then(PreferenceShared)
    [fewer] = given(SHARING, *shared).when(share(shorter=MIN_USERS)).then(PreferenceShared)
    [gone] = given(SHARING, *shared).when(share()).then(PreferenceShared)
    assert (fewer.users, gone.users) == (MIN_USERS, 0)
    given(SHARING, *shared, gone).when(share()).then()
