"""How the rules read real corrections, edits and reactions, the model-labelled wordings, and how fast."""

import json
import time
from collections import Counter, defaultdict

from terret.feedback import Edit
from terret_preferences.interpretation import read
from tests.preferences.interpretation.labelled import BATCHES, said, wordings
from tests.support.reference import REFERENCE

DATA = REFERENCE / "data" / "feedback"


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


def edit(row):
    return Edit(agent="a", user="ann", task="summary", before=row["before"], after=row["after"])


def teaches(feedback):
    """Whether it states a preference, or is even one piece of evidence for one."""
    return any(signal.kind != "one_off" for signal in read(feedback).signals)


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / whole:.1%})"


def corrections():
    """For each form that the factual corrections come in, how many teach something."""
    found = rows("defacto_val_corrections.jsonl")
    forms = {
        "the edit": edit,
        "the instruction": lambda row: said(row["instruction"], "summary"),
        "the explanation": lambda row: said(row["explanation"], "summary"),
    }
    return {name: sum(teaches(form(row)) for row in found) for name, form in forms.items()}, len(found)


def real_corrections():
    taught, total = corrections()
    yield "Factual corrections by people (DeFacto, Liu et al.) taken as any evidence of style; target 1%:"
    yield from (f"  as {form}: {share(count, total)}" for form, count in taught.items())


def real_edits():
    found = rows("iterater_human_sent.jsonl")
    intents = defaultdict(list)
    for row in found:
        intents[row["label"]].append(read(edit(row)))
    yield "Edits with intents labelled by people (IteraTeR, Du et al.) taken as evidence of style:"
    for intent, readings in sorted(intents.items()):
        aspects = Counter(signal.aspect for reading in readings for signal in reading.signals)
        taken = share(sum(bool(reading.signals) for reading in readings), len(readings))
        yield f"  {intent}: {taken} {', '.join(f'{a} {n}' for a, n in aspects.most_common())}".rstrip()


def real_reactions():
    labels = defaultdict(list)
    for row in rows("ukp_user_reactions.jsonl"):
        labels[row["label"]].append(read(said(row["text"], "chat")).kind)
    yield "Reactions to a system's error, labelled by people (Petrak et al.), by the kind read:"
    for label, kinds in sorted(labels.items()):
        yield f"  {label} ({len(kinds)}): {', '.join(f'{k} {n}' for k, n in Counter(kinds).most_common())}"


def report():
    """The lines on public data."""
    if not DATA.exists():
        return ["The public feedback data is not in ../shared/data, so it was not read."]
    return [*real_corrections(), *real_edits(), *real_reactions()]


def microseconds(events, rounds=5):
    spent = []
    for _ in range(rounds):
        start = time.process_time()
        for event in events:
            read(event)
        spent.append(time.process_time() - start)
    return min(spent) / len(events) * 1e6


def main():
    print(*report(), sep="\n")
    print("Model-labelled wordings with the right effect (the rules have seen them all):")
    by_kind = defaultdict(list)
    for batch in BATCHES:
        found = list(wordings(batch))
        right = sum(one.has_effect_of(read(one.message)) for one in found)
        print(f"  batch {batch.stem}: {share(right, len(found))}")
        for one in found:
            by_kind["standing instructions" if read(one.message).kind == "standing" else "others"].append(
                one.message
            )
    if DATA.exists():
        by_kind["real reactions"] = [said(row["text"]) for row in rows("ukp_user_reactions.jsonl")]
        by_kind["real edits"] = [edit(row) for row in rows("iterater_human_sent.jsonl")]
    print("CPU time for one event:")
    for name, events in by_kind.items():
        print(f"  {name}: {microseconds(events):.0f} µs")


if __name__ == "__main__":
    main()
