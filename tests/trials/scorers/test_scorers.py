import pytest

from terret.errors import Invalid
from terret_trials.config import RunnerConfig
from terret_trials.scorers.builtin import COMPARISONS, check_cases, contains
from terret_trials.scorers.labels import suite_labels
from terret_trials.suites.cases import Case


@pytest.mark.parametrize(
    ("scorer", "expected", "right", "wrong"),
    [
        ("exact", "Café", ["Café\n", "Cafe\u0301"], ["café", "Café.", None]),
        ("exact", "007", ["007"], ["7", 7]),
        ("exact", "7", [7, "7"], ["7.0", True]),
        ("exact", "1.10", ["1.10"], ["1.1"]),
        ("exact", True, [True, "TRUE"], [1, "yes"]),
        ("contains", "Card  arrival", ["It is CARD\narrival."], ["card", ""]),
        ("contains", 7, ["7 days", "in 7."], ["17 days", "70", "7.5 days", "0.7"]),
        ("contains", ["a.", "b"], ["b a."], ["ab", "a."]),
        (
            "contains",
            "no",
            ["No.", "**No**, sorry", "_no_", "No—never"],
            ["Let me know", "no-one", "not", None],
        ),
        ("contains", "safe", ["It's safe.", {"verdict": "is\nsafe"}], ["unsafe", "non-safe", "safety"]),
        ("contains", "can", ["You can."], ["You can’t.", "cannot"]),
        (
            "contains",
            "card_arrival",
            ["`card_arrival`", r"card\_arrival"],
            ["card_arrival_late", "x_card_arrival"],
        ),
        ("contains", "top-up", ["a top‑up"], ["top-up-failed", "auto-top-up"]),
        ("contains", "it's paris", ["It’s Paris", "It's **Paris**"], ["It's Parisian"]),
        ("contains", "Paris", ["Paris's mayor", "答案是Paris。", "Paris입니다", "“Paris”"], ["comparison"]),
        ("contains", "北京", ["首都是北京市"], ["南京"]),
        ("contains", "서울", ["수도는 서울입니다"], ["동서울"]),
        ("contains", "कम", ["यह कम है"], ["कमी", "कमल"]),
        ("contains", "C++", ["Use C++17"], ["ObjC++"]),
        (
            "contains",
            5,
            ["- 5", "5kg", "$5.00", "a 5-day trip", "５", [4, 5]],
            ["-5", "−$5", ".5", "5.01", "A5"],
        ),
        ("contains", 5, ["5, then 6"], ["1/5", "3-5", "5:30", "5²", "5½", "5 million", "5k", "2^5"]),
        ("contains", -5, ["it is –5", "(−5)"], ["5", "3-5", "-50"]),
        ("contains", "700", ["700,", "in 2019 700 came"], ["1,700", "700,000", "1 700", "1\u202f700"]),
        ("contains", "1,700", ["1700", "$1,700."], ["11,700", "1,700,000"]),
        (
            "contains",
            "A",
            [
                "A",
                "a",
                "(a)",
                "A) Paris",
                "Answer: A\nIt fits.",
                "A is right.",
                "I pick A over the rest",
                "选A",
            ],
            [
                "Answer: B",
                "B is a city",
                "A good pick is B",
                "B, a French city",
                "U.S.A.",
                "B, as a 3-way tie",
            ],
        ),
        ("contains", "B", ["A) no\nB) yes\n**Answer:** B"], ["B is tempting, but the answer is (C).", "B2"]),
        ("contains", "I", ["I.", "The answer is I"], ["I think it is J", "I'm sure: J", "i.e. J"]),
        ("contains", ["A", "C"], ["Answer: A and C"], ["Answer: C, a city"]),
        (
            "number",
            2,
            ["2.", "**2**", "4/2", "٢", "x = 2", "USD2"],
            ["1/2", "√2", r"\sqrt{2}", "CO2", "x^2", "x/2", "(-3)^2", "4 x 2", "1,2"],
        ),
        (
            "number",
            4,
            ["2^2", "2²", r"\boxed{4} in 3 steps"],
            [r"\frac{3}{4}", r"\frac{\pi}{4}", "4π", "GPT-4"],
        ),
        (
            "number",
            3,
            ["1 + 2 = 3"],
            ["10^3", "10³", "10**3", "2-3", "2 + 3", "2024-01-03", "1.2.3", "2^{n+3}"],
        ),
        (
            "number",
            2.5,
            ["2 1/2", "2½", r"2\frac12", "2.5 m", "2.5kg"],
            ["2.5 million", "$2.5m", "2.5k", "2.5万"],
        ),
        (
            "number",
            2_500_000,
            ["2.5 Million", "$2.5M", "25,00,000", "2 500 000", "250万", "2.5e6"],
            ["2.5 m"],
        ),
        (
            "number",
            "0.5",
            ["1/2", "½", r"$\dfrac{1}{2}$", ".5", "50%", r"5 \times 10^{-1}"],
            ["-1/2", "1/0", "5%"],
        ),
        ("number", "12.5%", ["12.5", "0.125", r"12.5\%", "12.5 percent"], ["0.125%", "1250"]),
        ("number", 1200, [r"\boxed{1{,}200}", r"\$1,\!200", r"1\,200", "1.2 × 10³", "１２００"], ["1.200"]),
        ("number", -7, ["–7", "$-7", "negative 7", r"-\frac{14}{2}", "答案是-7"], ["- 7", "7", "it is—7"]),
        (
            "number",
            12,
            ["12 m2", "12 m²", r"12\text{ cm}^2", "12 m/s^2", r"12^\circ", "12 g of CO2"],
            ["12:30"],
        ),
        ("number", 10**20 + 1, [10**20 + 1], [10**20, "9^999999999", "1e99999999999999999999", "9" * 9_000]),
        ("number", 0, ["0", "-0.0", "0%"], ["0.1", "√0", "0/0"]),
        ("contains", "safe", ["Not only safe but quick", "If not, safe"], ["not safe", "It isn't very safe"]),
        (
            "contains",
            "C",
            ["C, since A is wrong", "C, not B"],
            ["C++", "C#", "A, B, C, D", "C or D", "not C"],
        ),
        ("contains", "A", ["Answer: A. B is wrong"], ["N/A", "Q&A: B", "A) x\nB) y", "Answer: A, B, C"]),
        ("contains", "billing.refund", ["billing.refund."], ["billing.refund.late"]),
        ("contains", 5, ["plus 5"], ["minus 5", "not 5"]),
        ("contains", "no", ["No it is not"], ["No problem! The answer is yes."]),
        ("number", 2, [r"\boxed{x_1 = 2}", r"\boxed{2m}"], [r"\boxed{2x}", r"\boxed{2i}", r"\boxed{1, 2}"]),
        ("number", 5, ["rose from 3 to 5", "<answer>5</answer>", "-> 5"], ["3 or 5", "3 to 5", "<5", ">5"]),
        ("number", 5, ["5 tents"], ["5 thousandths", "x = - 5", "between 3 and 5"]),
        ("exact", "null", ["null"], [None]),
        ("json", {"a": "é"}, ['{"a": "e\u0301"}'], ['{"a": "e"}', '{"a": "é", "b": null}']),
        ("regex", r"^\d+ days?$", ["3 days"], ["about 3 days"]),
        ("number", "1,200.50", [1200.5, "3 items cost $1,200.5."], ["1200", "none", "1200.5 or 2"]),
        ("number", -5, ["it is −5", "-$5", "-5.0"], ["5", "pages 3-5"]),
        ("number", "2 + 2 is 4\n#### 4", ["4"], ["2"]),
        ("number", 10**12 + 1, ["1000000000001"], ["1000000000000"]),
        ("number", 0.3, [0.1 + 0.2], [0.301]),
        ("json", '{"a": 1, "b": [true]}', [{"b": [True], "a": 1.0}], [{"a": 1, "b": [1]}, "{", {"a": 1}]),
        ("json", {"a": 1}, ['Here:\n```json\n{"a": 1}\n```'], ['{"a": "1"}']),
    ],
)
def test_scorers(scorer, expected, right, wrong):
    assert [output for output in right + wrong if COMPARISONS[scorer](output, expected)] == right


@pytest.mark.parametrize(
    ("scorer", "expected"),
    [
        ("exact", None),
        ("contains", " "),
        ("regex", "(zebra"),
        ("number", "zebra"),
        ("number", "1,5"),
        ("number", "3-5"),
        ("contains", ["a", ""]),
    ],
)
def test_an_expected_answer_that_cannot_be_used_is_refused_unquoted(scorer, expected):
    cases = [Case(id="a", input="a", expected="1"), Case(id="b", input="b", expected=expected)]
    with pytest.raises(Invalid, match=rf"heldout\.csv, case 2: the {scorer} scorer") as raised:
        check_cases(cases, RunnerConfig(python="a:b", scorer=scorer), "heldout.csv")
    assert "zebra" not in str(raised.value)


def suite_expecting(answers):
    return [Case(id=str(number), input="?", expected=answer) for number, answer in enumerate(answers)]


@pytest.mark.parametrize(
    ("output", "chosen"),
    [
        ("This is about a refund.", ["refund"]),
        ("Late refund", ["late refund"]),
        ("It is refund, not billing.", ["refund"]),
        ("Billing\nThe user also hopes for a refund.", ["billing"]),
        ("It could be billing, but the label is: refund", ["refund"]),
        ({"intent": "refund", "why": "It follows a billing error."}, ["refund"]),
        ("billing, refund, late refund", []),
        ("billing refund", []),
        ("1. billing\n2. refund", []),
        ("Answer: billing or refund", []),
        ("Maybe billing and maybe refund", []),
    ],
)
def test_an_output_earns_at_most_one_label(output, chosen):
    labels = suite_labels(suite_expecting(["Billing", "refund", "late refund"] * 2))
    assert [label for label in labels if contains(output, label, labels)] == chosen


def test_free_text_answers_are_no_labels():
    labels = suite_labels(suite_expecting(["Paris", "France", "Rome", "Paris"]))
    assert contains("Paris is the capital of France", "Paris", labels)
