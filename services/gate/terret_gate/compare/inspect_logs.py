"""Inspect's logs, as JSON or as an `.eval` archive."""

import copy
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import isnan
from pathlib import Path
from typing import Any

import zstandard

from terret.errors import Invalid, TooLarge
from terret_gate.compare import rows
from terret_gate.compare.options import ReadOptions
from terret_gate.compare.rows import MAX_BYTES, Row

GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
ZIP_ZSTANDARD = 93
MEAN = "mean"


def read_inspect(log: Mapping[str, Any], path: Path, options: ReadOptions) -> Iterator[Row]:
    """A row for each epoch of each sample. With a reducer other than the mean, one for each sample."""
    # A sample that was retried is listed again, and its last entry stands.
    samples = {(sample["id"], sample.get("epoch", 1)): sample for sample in log.get("samples") or []}
    reducers = (log["eval"].get("config") or {}).get("epochs_reducer") or [MEAN]
    metric, _, named_reducer = (options.metric or "").rpartition("/")
    if named_reducer in reducers:
        options = replace(options, metric=metric or None)
    reducer = named_reducer if named_reducer in reducers else reducers[0]

    if reducer == MEAN:
        for (case, epoch), sample in samples.items():
            values = {scorer: scored["value"] for scorer, scored in (sample.get("scores") or {}).items()}
            row = _row([sample], values, f"{path}, sample {case}, epoch {epoch}", options)
            yield row._replace(trial=str(epoch))
        return

    reduced = _reduced_values(log, reducer, path)
    epochs_by_case = defaultdict(list)
    for (case, _), sample in samples.items():
        epochs_by_case[case].append(sample)
    for case, epochs in epochs_by_case.items():
        yield _row(epochs, reduced[case], f"{path}, sample {case}", options)


def _reduced_values(log: Mapping[str, Any], reducer: str, path: Path) -> dict[object, dict[str, object]]:
    """Each sample's value under each scorer, as Inspect itself reduced it, so that any reducer works."""
    values: dict[object, dict[str, object]] = defaultdict(dict)
    for reduction in log.get("reductions") or []:
        if reduction.get("reducer") in (reducer, None):
            for sample in reduction["samples"]:
                values[sample["sample_id"]][reduction["scorer"]] = sample["value"]
    if not values:
        raise Invalid(
            f"{path} reduces its epochs by `{reducer}`, and lacks the results. Run `inspect score`."
        )
    return values


def _row(epochs: list[Any], by_scorer: Mapping[str, object], place: str, options: ReadOptions) -> Row:
    values: dict[str, object] = {}
    for scorer, value in by_scorer.items():
        if isinstance(value, dict):
            values |= {f"{scorer}.{key}": part for key, part in value.items()}
        else:
            values[scorer] = value
    score = _grade(rows.pick(values, options.metric, place), place, options)
    usages = [usage for epoch in epochs for usage in (epoch.get("model_usage") or {}).values()]
    costs = [usage.get("total_cost") for usage in usages]
    return Row(
        place,
        rows.label(epochs[0]["id"]),
        rows.unless_crashed(score, any(epoch.get("error") for epoch in epochs)),
        cost_usd=rows.cost(sum(costs), place) if costs and None not in costs else None,
        slices=options.slices(epochs[0].get("metadata")),
    )


def _grade(value: object, place: str, options: ReadOptions) -> float | None:
    if isinstance(value, float) and isnan(value):
        return None
    if isinstance(value, str) and value.casefold() in ("yes", "no", "true", "false"):
        return rows.flag(value, place)
    if isinstance(value, str) and value in GRADES:
        return GRADES[value]
    return options.score(value, place)


def open_archive(path: Path) -> dict[str, Any]:
    """The parts of an `.eval` file that scores need, in the shape of a JSON log."""
    try:
        with zipfile.ZipFile(path) as archive:
            samples = _read_member(archive, "summaries.json", path)
            if samples is None:
                raise Invalid(f"{path} has no summaries.json: the evaluation did not finish.")
            header = _read_member(archive, "header.json", path) or {"eval": {}}
            return header | {"samples": samples, "reductions": _read_member(archive, "reductions.json", path)}
    except (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, ValueError, RuntimeError) as error:
        raise Invalid(f"{path} is not an Inspect log that can be read: {error}.") from None


def _read_member(archive: zipfile.ZipFile, name: str, path: Path) -> Any:
    if name not in archive.namelist():
        return None
    member = copy.copy(archive.getinfo(name))
    size = member.file_size
    if size > MAX_BYTES:
        raise TooLarge(f"{path} unpacks to more than the limit of {MAX_BYTES // 2**20} MiB.")
    if member.compress_type != ZIP_ZSTANDARD:
        return json.loads(archive.read(member))
    # Before Python 3.14 zipfile cannot unpack this, but it hands over a stored member's bytes.
    member.file_size = member.compress_size
    member.compress_type = zipfile.ZIP_STORED
    del member.CRC
    reader = zstandard.ZstdDecompressor().stream_reader(archive.read(member), read_across_frames=True)
    return json.loads(reader.read(size))
