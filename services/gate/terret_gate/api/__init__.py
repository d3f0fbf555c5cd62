"""The gate's HTTP routes, by topic."""

from fastapi import APIRouter

from terret_gate.api import agents, changes, controls, files, releases
from terret_gate.gate import Gate


def routers(gate: Gate) -> list[APIRouter]:
    return [topic.router(gate) for topic in (agents, changes, controls, files, releases)]
