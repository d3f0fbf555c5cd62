"""Suites grow, and no case moves from dev to held-out."""

import json

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.test import TestModel

from terret_trials.suites.cases import Case, read_suite
from terret_trials.suites.growing import mask
from terret_trials.suites.split import split
from terret_trials.suites.traces import read_traces
from tests.support.terminal import Terminal
from tests.trials.support import write

PROJECT = """
    agent = "support"  # ours
    suites = { dev = "dev.csv", heldout = "heldout.jsonl" }
    runner = { python = "agent:run" }
"""
ASKED = "I am ann@example.com, on +44 20 7946 0958. Where is order 123456?"


@pytest.fixture
def shell(tmp_path):
    files = {"dev.csv": "Question;Answer\nOne?;1\n", "heldout.jsonl": '{"input": "Two?", "expected": "2"}'}
    return Terminal(write(tmp_path, {"terret.toml": PROJECT, **files}))


def real_spans():
    """The spans of a pydantic-ai agent that calls a tool."""
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracing = Instrumentation(settings=InstrumentationSettings(tracer_provider=provider))
    agent = Agent(TestModel(custom_output_text="No idea."), instructions="Help.", capabilities=[tracing])
    agent.tool_plain(name="find_order")(lambda: "late")
    agent.run_sync(ASKED)
    return exporter.get_finished_spans()


def test_splitting_a_grown_suite_leaves_each_case_on_its_side():
    cases = [Case(id=str(number), input=f"Question {number}", expected=number % 3) for number in range(90)]
    dev, heldout = split(cases[30:], seed=1)

    grown_dev, grown_heldout = split(cases, seed=2, in_dev=dev, in_heldout=heldout)

    assert all(case in grown_dev for case in dev)
    assert all(case in grown_heldout for case in heldout)
    assert len(grown_dev) == len(grown_heldout) == 45


def test_added_cases_are_shared_out_and_repeats_are_passed_over(shell):
    rows = "".join(f"New {number}?,{number}\n" for number in range(6))
    write(shell.folder, {"more.csv": f"input,expected\none,1\nTWO?,2\n{rows}"})

    added = shell.json("suite", "add", "more.csv")

    assert (added["dev"]["added"], added["heldout"]["added"], added["repeats"]) == (3, 3, 2)
    assert 'dev = "dev.jsonl"' in (shell.folder / "terret.toml").read_text()
    suites = [read_suite(shell.folder / name) for name in ("dev.jsonl", "heldout.jsonl")]
    assert [(cases[0].input, len(cases)) for cases in suites] == [("One?", 4), ("Two?", 4)]


def test_a_trace_becomes_a_case_once_a_person_has_answered_it(shell):
    write(shell.folder, {"spans.json": MessageToJson(encode_spans(real_spans()))})
    assert shell.json("suite", "add", "spans.json")["drafts"] == 1
    drafts = shell.folder / "spans-drafts.jsonl"
    draft = json.loads(drafts.read_text())
    assert draft["input"] == "I am [email], on [phone]. Where is order 123456?"
    assert draft["metadata"]["observed"] == "No idea."
    assert shell.json("suite", "add", drafts.name, status=1)["unanswered"] == 1

    drafts.write_text(json.dumps(draft | {"expected": "late"}))
    assert shell.json("suite", "add", drafts.name, "--to", "heldout")["heldout"]["added"] == 1


def test_spans_as_the_console_exporter_writes_them(tmp_path):
    (tmp_path / "spans.txt").write_text("\n".join(span.to_json() for span in real_spans()))
    [trace] = read_traces(tmp_path / "spans.txt")
    assert (trace.input, trace.output, trace.failed) == (ASKED, "No idea.", False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,timestamp,sessionId,input,output\nt1,2026-01-01,,"""Hi?""",Bye.\n'),
        (
            "a.jsonl",
            {"id": "t1", "timestamp": "2026", "sessionId": None, "output": "Bye."}
            | {"input": {"args": ["Hi?"], "kwargs": {}}},
        ),
        (
            "a.json",
            {
                "data": [
                    {"id": "o1", "traceId": "t1", "startTime": "2026"}
                    | {"input": [{"role": "system", "content": "Help."}, {"role": "user", "content": "Hi?"}]}
                    | {"output": {"role": "assistant", "content": "Bye."}}
                ]
            },
        ),
    ],
)
def test_langfuses_exports(tmp_path, name, content):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    assert read_traces(tmp_path / name) == [("t1", "Hi?", "Bye.", False)]


def test_masking_keeps_dates_and_amounts():
    text = "On 2026-01-04 I paid 1,200.50 from 4111 1111 1111 1111. Call (415) 555-0132."
    assert mask({"text": text, "password": "hunter2!"}) == {
        "text": "On 2026-01-04 I paid 1,200.50 from [account]. Call [phone].",
        "password": "[secret]",
    }
