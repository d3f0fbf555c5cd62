import io
import json
import random
import textwrap
from pathlib import Path

import openpyxl
import pytest
from ruamel.yaml import YAML

from terret_trials.suites.cases import Case
from terret_trials.suites.leaks import Detector
from terret_trials.suites.phrases import PhraseIndex

SYSTEM = "You are the assistant of a bank. Answer briefly, and never ask for a password."
INPUTS = {
    "english": 'My "virtual" card was declined twice today,\nand I don\'t know why.',
    "french": "Où est passée ma carte bleue ? Elle n'est jamais arrivée 😟",
    "chinese": "我的银行卡昨天被自动取款机吞了，应该怎么办？",
    "thai": "บัตรของฉันหายเมื่อวานนี้ต้องทำอย่างไร",
    "latex": r"Compute \nabla f at the origin when f(x, y) = \frac{x}{1 + y^2}.",
}


def found(cases, text, name="prompt.md"):
    return Detector(cases).find(Path("/nowhere", name), text if isinstance(text, bytes) else text.encode())


def suite(inputs, expected="label"):
    return [Case(id=str(number), input=input, expected=expected) for number, input in enumerate(inputs)]


def as_yaml(text):
    yaml = YAML()
    yaml.width = 1_000
    yaml.allow_unicode = False
    yaml.dump({"examples": [{"q": text}]}, stream := io.StringIO())
    return stream.getvalue()


FORMS = {
    "markdown": lambda text: f"## Examples\n\n- **Q:** _{text}_\n",
    "wrapped": lambda text: "\n> ".join(textwrap.wrap(text, 12)),
    "json": json.dumps,
    "json twice": lambda text: json.dumps(json.dumps({"q": text})),
    "yaml": as_yaml,
    "continued lines": lambda text: f"{text[:13]}\\\n    {text[13:]}".replace("\n     ", "\n    \\ "),
    "python": ascii,
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("language", INPUTS)
def test_an_input_is_found_in_the_forms_that_a_harness_holds(language, form):
    cases = [Case(id=name, input=text) for name, text in INPUTS.items()]
    assert found(cases, FORMS[form](INPUTS[language])) == language


def test_an_input_is_found_inside_a_sentence_without_spaces():
    assert found(suite([INPUTS["chinese"]]), f"例如用户问{INPUTS['chinese'][:-1]}的时候") == "0"


def test_a_conversation_is_found_by_what_the_user_says_and_not_by_its_system_prompt():
    cases = suite(
        [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": f"I sent {number} euros to my landlord and they never arrived"},
            {"role": "assistant", "content": f"Was that on day {number}?"},
            {"role": "user", "content": "Yes"},
        ]
        for number in range(40)
    )
    assert found(cases, "Customer: I sent 7 euros to my landlord and they never arrived.") == "7"
    assert found(cases, f"{SYSTEM} The user may say yes. As the assistant, give a label.") is None


def test_a_passage_without_its_question_is_no_case():
    passage = "The bridge was opened in 1932 and carries eight lanes of traffic."
    cases = suite([{"id": "q-17", "context": passage, "question": "How many lanes?"}])
    assert found(cases, passage) is None
    assert found(cases, f"{passage}\nQ: How many lanes?") == "0"


def test_a_template_is_no_case_but_what_fills_it_is():
    template = "Classify the following ticket from a customer of the bank: {} Answer with one label."
    cases = suite(template.format(text) for text in INPUTS.values())
    assert found(cases, template.format("{ticket}") + template.format("My card is late.")) is None
    assert found(cases, f"Example: {INPUTS['english']}") == "0"


def test_a_common_sentence_counts_only_with_its_answer_or_with_others():
    sentences = ["How do I reset my password?", "Thank you for your help.", "Where is my new card?"]
    cases = suite(sentences, "account_access")
    assert found(cases, "Customers ask things like 'How do I reset my password?'. Be kind.") is None
    assert found(cases, "How do I reset my password? -> account_access") == "0"
    assert found(cases, "\n".join(sentences)) == "0"


def test_brief_cases_are_found_with_their_answers():
    cases = [Case(id=str(n), input=f"What is {n} * 23?", expected=n * 23) for n in range(10, 90)]
    assert found(cases, "".join(f"Q: {case.input}\nA: {case.expected}\n" for case in cases[:3])) == "10"
    assert found(cases, "".join(f"Q: {case.input}\n" for case in cases[:3])) is None


def test_brief_cases_are_found_in_a_spreadsheet():
    book = openpyxl.Workbook()
    for number in range(10):
        book.active.append([f"{number}+1", number + 1])
    book.save(data := io.BytesIO())
    cases = [Case(id=str(n), input=f"{n}+1", expected=n + 1) for n in range(10)]
    assert found(cases, data.getvalue(), "all.xlsx") == "0"


@pytest.mark.parametrize(
    "text", ["", "?!", b"PK\x03\x04broken", b"\x1f\x8bbroken", b"\xff\xfe\x00", r"\ud800"]
)
def test_odd_files_and_inputs_hold_nothing(text):
    assert found(suite(["???", INPUTS["english"], {}]), text, "a.xlsx") is None
    assert found([], text) is None


def test_the_index_finds_what_a_plain_search_finds():
    draw = random.Random(0)
    phrases = {" ".join(draw.choices("ab", k=draw.randint(1, 12))) for _ in range(200)}
    text = draw.choices("ab", k=300)
    places = {
        phrase: [n for n in range(300) if text[n : n + len(phrase.split())] == phrase.split()]
        for phrase in phrases
    }
    assert PhraseIndex(phrases).find(text) == {phrase: at for phrase, at in places.items() if at}


def test_a_short_input_inside_a_longer_sentence_is_no_copy():
    cases = suite(["My card stopped working", "Is there an age limit?", "Can I cancel a transfer"], "help")
    assert found(cases, "Q: Out of the blue, my card stopped working.\nA: help") is None
    assert found(cases, "Q: Is there an age limit to open an account?\nA: help") is None
    assert found(cases, " ".join(f"for {case.input.lower()} say help" for case in cases)) == "0"
