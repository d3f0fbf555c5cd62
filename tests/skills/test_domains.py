import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

from terret.embedding import DEFAULT_MODEL
from terret.errors import Unavailable
from terret.skills import Chooser, Skill
from tests.benchmarks.skills import sets
from tests.skills.support import COFFEE, need_model, teach

ODD = "Fetch the usual brown elixir"


@pytest.fixture
def chooser():
    need_model()
    return Chooser(COFFEE, seed=1)


def test_descriptions_find_the_domain_or_none(chooser):
    assert chooser.choose("ann", "Get me a cappuccino").domain == "coffee"
    assert chooser.choose("ann", "I need a lift to the airport").domain == "rides"
    for query in "Prove that there are infinitely many primes", "", "  ":
        choice = chooser.choose("ann", query)
        assert (choice.skill, choice.domain, choice.reason) == (None, None, "abstained")


def test_most_requests_are_routed_with_no_examples(chooser):
    errands = sets.errands()
    chooser = Chooser(errands.skills)
    right = [
        chooser.choose("ann", query).domain == domain
        for domain in errands.plain
        for query in errands.plain[domain]
    ]
    assert sum(right) > 0.8 * len(right)


def test_an_example_teaches_a_domain(chooser):
    assert chooser.choose("ann", ODD).domain != "rides"
    chooser.add({"rides": {"Hoplo": Skill(examples=("Fetch the usual brown elixir for me",))}})
    assert chooser.choose("ann", ODD).domain == "rides"


def test_rewards_alone_mend_a_wrong_route(chooser):
    query = "Take me to the coffee shop"
    wrong = chooser.choose("ann", query).domain
    wanted = "Hoplo" if wrong == "coffee" else "Kiosk"
    teach(chooser, "Kiosk", query="A latte", domain=None)
    teach(chooser, "Hoplo", query="A taxi", domain=None)
    assert teach(chooser, wanted, 20, query=query, domain=None) <= 6
    assert [chooser.choose("ann", each).skill for each in (query, "A latte", "A taxi")] == [
        wanted,
        "Kiosk",
        "Hoplo",
    ]


@pytest.mark.parametrize("shared", [True, False])
def test_corrections_teach_others_too_until_their_users_are_erased(chooser, shared):
    chooser, users = Chooser(COFFEE, shared=shared), ["ann", "bob", "cy"]
    for user in users:
        chooser.learn(chooser.choose(user, ODD), wanted="Hoplo")
    assert chooser.choose("ann", ODD).skill == "Hoplo"
    assert (chooser.choose("new", ODD).domain == "rides") is shared
    for user in users:
        chooser.erase(user)
    assert chooser.choose("new", ODD).domain != "rides"
    assert chooser.memory.dump() == ({}, {})


def test_a_model_in_a_folder(chooser):
    folder = Path(try_to_load_from_cache(DEFAULT_MODEL, "tokenizer.json")).parent
    assert Chooser(COFFEE, embedding=folder).choose("ann", "An espresso").domain == "coffee"


@pytest.mark.parametrize("files", [[], ["tokenizer.json", "model.onnx"]], ids=["empty", "damaged"])
def test_a_model_that_cannot_be_loaded_is_said_with_the_remedy(files, tmp_path, monkeypatch):
    for name in files:
        (tmp_path / name).write_text("rubbish")
    monkeypatch.setenv("TERRET_EMBEDDING_MODEL", str(tmp_path))
    chooser = Chooser(COFFEE)
    with pytest.raises(
        Unavailable, match=f"{tmp_path}.*cannot be loaded.*set TERRET_EMBEDDING_MODEL to a folder"
    ):
        chooser.choose("ann", "A latte")
    assert chooser.choose("ann", "A latte", "coffee").domain == "coffee"
    assert chooser.choose("ann", "Use Hoplo").skill == "Hoplo"


def test_a_chat_model_stands_in_for_the_embedding(tmp_path):
    answers = iter(["rides", "none of these"])
    chooser = Chooser(COFFEE, embedding=tmp_path, chat=lambda question, options: next(answers))
    assert [chooser.choose("ann", ODD).domain for _ in range(2)] == ["rides", None]


def test_a_given_domain_loads_no_heavy_library():
    code = (
        "import sys; from terret.skills import Chooser; Chooser({'d': {'A': ''}}).choose('ann', 'hi', 'd');"
        "print({'onnxruntime', 'tokenizers', 'huggingface_hub', 'fastapi', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
