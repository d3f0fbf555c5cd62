import json
import zipfile

import pytest
import zstandard

from terret.errors import Invalid
from terret_gate.compare import read_results
from tests.support.reference import reference


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return scores(path, **options)

    return read


def scores(path, **options):
    return {case: [row.score for row in rows] for case, rows in read_results(path, **options).items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "case,trial,passed\n007,0,1\n007,1,0\nNA,0,1\n"),
        ("a.csv", "Nightly run\n\nCase;Trial;Passed;Cost\n007;1;FALSE;$0,10\n\n007;0;True;\nNA;0;pass;n/a\n"),
        ("a.tsv", "task_id\tscore\n007\t100%\n007\t0,0\nNA\t1.0\nTotal\t2\n"),
        ("a.jsonl", '{"case":"007","passed":true}\n{"case":"007","score":0}\n{"case":"NA","score":1}\n'),
        (
            "a.json",
            [{"task_id": c, "trial": t, "reward": 1.0 - t} for c, t in [("007", 0), ("007", 1), ("NA", 0)]],
        ),
    ],
)
def test_tables_as_people_save_them(read, name, content):
    assert read(name, content) == {"007": [1, 0], "NA": [1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("case,score\na,1\nb,NaN\n", "line 3: the score 'NaN' is not a number from 0 to 1"),
        ("case,score\na,7\n", "line 2: the score '7'"),
        ("case,score\na,yes\n", "line 2: the score 'yes'"),
        ("case,passed\na,0.5\n", "neither true nor false"),
        ("case,passed,cost\na,1,-2\n", "the cost '-2'"),
        ("case,passed\n,1\n", "line 2: the case has no id"),
        ("case,grade\na,1\n", "no column `passed` or `score`. It has: case, grade"),
        ("case,trial,passed\na,0,1\na,0,1\n", "line 3: trial 0 of 'a' is also at .*line 2"),
        ("system,case,passed\nx,a,1\ny,a,0\n", "several systems: x, y"),
        ("case,passed\n", "holds no results"),
        ("", "holds no results"),
        ("<testsuite><testcase>", "not XML that can be read"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "not XML that can be read"),
        ('{"results": {"results": [{"testIdx": 0}]}}', "no field 'success'"),
        ('{"resolved_ids": "a"}', "wrong type"),
        ('[{"case": "a",\n"passed": tru}]', "line 2: this is not valid JSON"),
    ],
)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(Invalid, match=message):
        read("a.csv", content)


def test_a_system_and_a_metric_can_be_picked(read):
    assert read("a.csv", "system,case,f1\nx,a,1\ny,a,0.5\n", system="y", metric="F1") == {"a": [0.5]}


def test_junit(read):
    xml = """<?xml version="1.0"?><testsuites><testsuite name="s">
        <testcase classname="c" name="passes"/><testcase name="fails"><failure/></testcase>
        <testcase name="crashes"><error/></testcase><testcase name="skipped"><skipped/></testcase>
        <testcase name="flaky"><flakyFailure/></testcase></testsuite></testsuites>"""
    assert read("a.xml", xml) == {"c::passes": [1], "s::fails": [0], "s::crashes": [None], "s::flaky": [0, 1]}


def test_a_folder_holds_more_trials(read, tmp_path):
    read("runs/1.csv", "case,trial,passed\na,0,1\n")
    read("runs/2.csv", "case,trial,passed\na,0,0\n")
    assert scores(tmp_path / "runs") == {"a": [1, 0]}


SAMPLES = [
    {"id": 1, "epoch": 1, "scores": {"match": {"value": "C"}}},
    {"id": 1, "epoch": 2, "scores": {"match": {"value": "P"}}},
    {"id": "b", "epoch": 1, "error": "RuntimeError"},
    {"id": "b", "epoch": 2, "scores": {"match": {"value": float("nan")}}},
]


def test_inspect_as_json(read):
    assert read("a.json", {"eval": {}, "samples": SAMPLES}) == {"1": [1, 0.5], "b": [None, None]}


def test_inspect_asks_which_of_several_scorers(read):
    log = {"eval": {}, "samples": [{"id": 1, "scores": {"a": {"value": "I"}, "b": {"value": {"f1": 0.5}}}}]}
    with pytest.raises(Invalid, match=r"Name one of a, b\.f1 with --metric"):
        read("a.json", log)
    assert read("a.json", log, metric="b.f1") == {"1": [0.5]}


def test_inspect_packed_with_zstandard(tmp_path):
    plain, path = json.dumps(SAMPLES).encode(), tmp_path / "a.eval"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("summaries.json", zstandard.compress(plain[:50]) + zstandard.compress(plain[50:]))
        member = archive.getinfo("summaries.json")
        member.compress_type, member.file_size, member.CRC = 93, len(plain), zipfile.crc32(plain)
    assert scores(path) == {"1": [1, 0.5], "b": [None, None]}


def test_promptfoo_knows_a_repeat_by_its_content(read):
    def result(index, city, **fields):
        return {
            "testIdx": index,
            "promptIdx": 0,
            "success": True,
            "testCase": {"vars": {"city": city}},
        } | fields

    results = [result(0, "Oslo"), result(1, "Oslo", success=False), result(2, "Rome", failureReason=2)]
    found = read("a.json", {"results": {"results": results}})
    assert {case[:4]: runs for case, runs in found.items()} == {"Oslo": [1, 0], "Rome": [None]}


def test_swe_bench(read):
    report = {"resolved_ids": ["a"], "unresolved_ids": ["b"], "error_ids": ["c"], "empty_patch_ids": ["d"]}
    assert read("a.json", report) == {"a": [1], "b": [0], "c": [None], "d": [0]}


def test_harbor_as_a_folder_or_its_summary(read, tmp_path):
    passed = {
        "task_name": "a",
        "verifier_result": {"rewards": {"reward": 1}},
        "agent_result": {"cost_usd": 0.2},
    }
    crashed = {"task_name": "a", "verifier_result": None, "exception_info": {"exception_type": "Error"}}
    read("a__1/result.json", passed)
    read("a__2/result.json", crashed)
    assert scores(tmp_path) == read("result.json", {"n_total_trials": 2}) == {"a": [1, None]}
    assert read("job.json", {"trial_results": [passed, crashed]}) == {"a": [1, None]}
    assert read_results(tmp_path)["a"][0].cost_usd == 0.2


def test_real_files():
    folder = reference("data/results")
    assert scores(folder / "inspect_log.eval") == scores(folder / "inspect_log.json") == {"1": [0]}
    tau = scores(folder / "tau_bench_airline.json")
    assert (len(tau), sum(len(set(runs)) > 1 for runs in tau.values())) == (50, 26)
    assert len(scores(folder / "terminal_bench_2.csv", system="tb2.0/capy_gpt-5.5")) == 89


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "case,status\na,error\nb,failed\n"),
        ("a.csv", "case,score,status\na,0,Timeout\nb,0,done\n"),
        ("a.csv", "case,passed,error\na,0,429 Too Many Requests\nb,0,None\n"),
        ("a.csv", "case,score,error\na,0,429\nb,0,12\n"),
        ("a.csv", "case,score,status\na,0,rate_limited\nb,0,no_error\n"),
        ("a.csv", "case,score,status_code\na,0,503\nb,0,200\n"),
        ("a.csv", "case,score,error,error_type\na,0,,Timeout\nb,0,,\n"),
        (
            "a.json",
            [{"case": "a", "score": 0, "errors": ["timeout"]}, {"case": "b", "score": 0, "errors": []}],
        ),
        ("a.csv", "case,passed,error\na,0,true\nb,0,0.25\n"),
        (
            "a.json",
            [{"task_id": "a", "reward": 0, "info": {"error": "quota"}}, {"task_id": "b", "reward": 0}],
        ),
        (
            "a.xml",
            '<testsuite><testcase name="a"><failure message="openai.RateLimitError: quota"/></testcase>'
            '<testcase name="b"><failure message="AssertionError: wrong"/></testcase></testsuite>',
        ),
        (
            "a.json",
            {
                "eval": {},
                "samples": [
                    {"id": "a", "error": "quota", "scores": {"match": {"value": "I"}}},
                    {"id": "b", "error": None, "scores": {"match": {"value": "I"}}},
                ],
            },
        ),
        (
            "a.json",
            {
                "results": {
                    "results": [
                        {"testIdx": 0, "success": False, "response": {"error": "quota"}},
                        {"testIdx": 1, "success": False, "error": "Expected another output"},
                    ]
                }
            },
        ),
        (
            "a.json",
            [
                {
                    "task_name": task,
                    "verifier_result": {"rewards": {"reward": 0}},
                    "exception_info": {"exception_type": exception},
                }
                for task, exception in (("a", "RuntimeError"), ("b", "AgentTimeoutError"))
            ],
        ),
    ],
)
def test_an_error_is_told_from_a_wrong_answer(read, name, content):
    assert list(read(name, content).values()) == [[None], [0]]
