"""The dashboard, the alerts and the autoscaler name only metrics that the services have."""

import re

import pytest
from prometheus_client import REGISTRY

from terret.services import SERVICES
from terret_runtime.service import find_service
from tests.support.reference import ROOT

SUFFIXES = {"gauge": [""], "counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"]}


@pytest.mark.parametrize(
    "file", ["helm/terret/files/dashboard.json", "helm/terret/files/alerts.yaml", "autoscaling.yaml"]
)
def test_every_metric_that_is_named_exists(file):
    for service in SERVICES:
        find_service(service)
    known = {metric.name + end for metric in REGISTRY.collect() for end in SUFFIXES.get(metric.type, [])}
    named = set(re.findall(r"\bterret_\w+", (ROOT / "deploy" / file).read_text()))
    assert named
    assert named <= known
