import asyncio
from functools import partial
from pathlib import Path

from terret.api.operations import Problem
from terret.errors import Invalid
from terret_preferences import erasure, handlers, pages, projections
from terret_preferences.api import Api
from terret_preferences.backlog import Backlog
from terret_preferences.desk import Desk
from terret_preferences.identity import Identity
from terret_preferences.intake import Intake
from terret_preferences.miner.settings import LiveMiner
from terret_preferences.queries import Profiles
from terret_preferences.settings import PreferencesSettings
from terret_preferences.skills import Skills
from terret_preferences.stream import FeedbackStream
from terret_runtime.messaging.consumer import each
from terret_runtime.service import Runtime, Service, Wiring

SWEEP_S, MINER_S = 60, 2


async def wire(runtime: Runtime, settings: PreferencesSettings) -> Wiring:
    log, identity, miner = runtime.log, Identity(runtime), LiveMiner(settings.miner)
    miner.refresh()
    if miner.fault:
        raise Invalid(f"TERRET_MINER: {miner.fault}")
    model = None
    if settings.reader_model:
        from terret_preferences.reading.model import ModelReader  # it loads a provider's libraries

        model = ModelReader(settings.reader_model, settings.reader_base_url)
    skills = Skills(runtime, settings.skills_model, settings.skills_base_url)
    intake = Intake(log, identity, miner, skills, rules=model is None)
    backlog = Backlog(intake, model.read if model else None)
    stream, profiles = FeedbackStream(runtime.bus, intake), Profiles(runtime.database)
    eraser = erasure.Eraser(runtime.database, stream, skills)
    desk = Desk(log, identity, miner, intake, eraser, profiles, skills)

    async def expire() -> None:
        retention_s = settings.retention_days * 86_400
        while True:
            await erasure.expire(runtime.database, retention_s)
            await asyncio.sleep(min(SWEEP_S, max(retention_s / 2, 0.1)))

    async def follow_miner() -> None:
        while settings.miner:
            await asyncio.sleep(MINER_S)
            miner.refresh()

    async def miner_problems() -> list[Problem]:
        return [Problem(miner.fault, "Mend the folder that TERRET_MINER names.")] if miner.fault else []

    async def close_at_exit() -> None:
        try:
            await asyncio.Future()
        finally:
            profiles.close()
            if model:
                await model.close()

    return Wiring(
        routers=[Api(desk, backlog).router(), skills.router, *pages.routers(desk)],
        handlers={"gate": each(handlers.from_gate)},
        leader_tasks=[stream.run, backlog.run, expire],
        replica_tasks=[intake.run, follow_miner, close_at_exit, *skills.tasks],
        checks=[backlog.problems, miner_problems],
        retries=[backlog.retry],
        rebuild=partial(projections.rebuild, log),
    )


SERVICE = Service("preferences", PreferencesSettings, Path(__file__).parent / "migrations", wire)
