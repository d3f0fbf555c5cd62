"""The order of a campaign. Each round surveys, gathers edits, criticises, races, confirms and submits."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from terret.api.proposer import Edit, Round
from terret.errors import Invalid, TerretError, Unavailable
from terret_proposer import weaknesses
from terret_proposer.critic import Critic, Leaks
from terret_proposer.report import Ending, Plan
from terret_proposer.search.desk import Desk, Materials, Situation, Stop
from terret_proposer.search.journal import Journal, MeteredModel
from terret_proposer.search.lab import Lab
from terret_proposer.search.purse import Purse
from terret_proposer.search.record import Record
from terret_proposer.search.selection import Selection
from terret_proposer.strategies import Brief, Strategy
from terret_trials.runs import Run
from terret_trials.surface.rules import edit_targets

logger = logging.getLogger("terret.proposer")


class Search:
    def __init__(self, plan: Plan, materials: Materials, desk: Desk) -> None:
        self._plan, self._materials, self._desk = plan, materials, desk
        self._purse = Purse(plan.config, plan.usd_per_run)
        self._journal = Journal(desk, self._purse)
        self._lab = Lab(plan, materials, desk, self._purse, self._journal)
        self._record = Record(plan, desk)
        self._model = MeteredModel(materials.model, self._journal, self._purse) if materials.model else None
        self._cases = {case.id: case for case in materials.cases}
        self._leaks = Leaks(materials.cases)
        self._survey: Sequence[Run] = ()

    async def run(self) -> Ending:
        try:
            await self._play()
            stop = Stop("rounds", f"All {self._journal.round} rounds are done.")
        except Stop as raised:
            stop = raised
        except Invalid as error:
            stop = Stop("broken", str(error))
        return await self.end(stop)

    async def end(self, stop: Stop) -> Ending:
        await self._record.drop_open("No gain large enough for the gate was shown. It may return later.")
        purse = self._purse
        purse.pay([], cut_off=purse.in_flight)
        spend = {"runs": purse.runs, "cost_usd": purse.cost_usd, "usd_per_run": purse.usd_per_run}
        reason = f"{stop}{purse.overdraft()}"
        return Ending.model_validate({"stopped": stop.stopped, "reason": reason, **spend})

    async def _play(self) -> None:
        config, idle = self._plan.config, 0
        for number in range(1, config.rounds + 1):
            self._journal.round, self._journal.notes = number, []
            situation = await self._journal.once("situation", Situation, self._desk.situation)
            if not (situation.open or self._plan.survey_only):
                raise Stop(
                    "closed", "The gate has spent its attempts or its budget. A reviewer can renew them."
                )
            if number > 1 and self._purse.affordable() < self._lab.fewest_runs / 2:
                raise self._purse.spent()
            idle = 0 if await self._round(situation) else idle + 1
            if idle >= config.patience:
                raise Stop("stalled", f"{idle} rounds in a row found nothing worth the gate's time.")

    async def _round(self, situation: Situation) -> bool:
        """Gives whether something went to the gate."""
        purse, record = self._purse, self._record
        runs, cost_usd = purse.runs, purse.cost_usd
        brief = await self._brief(situation)

        async def conclude() -> None:
            summary = Round(
                number=brief.round,
                parent=record.parent,
                score=weaknesses.score(brief.runs),
                retry=weaknesses.second_try(brief.runs),
                weaknesses=tuple(brief.weaknesses),
                notes=tuple(self._journal.notes),
                runs=purse.runs - runs,
                cost_usd=purse.cost_usd - cost_usd,
            )
            await self._desk.conclude(summary, record.take_changes())

        try:
            if self._plan.survey_only:
                raise Stop("rounds", "The survey is done.")
            known, surveyed = len(record.history), purse.runs
            sound = await self._criticise(await self._gather(brief), brief)
            sent = await Selection(self._plan, self._lab, record, sound).run()
            if not (sent or len(record.history) > known or purse.runs > surveyed or self._journal.notes):
                raise Stop("exhausted", self._why_nothing(brief))
        except (Stop, Invalid):
            await conclude()
            raise
        await conclude()
        return sent

    async def _brief(self, situation: Situation) -> Brief:
        record = self._record
        record.round = self._journal.round
        if situation.best != record.parent:
            await self._journal.show("looking for weaknesses")
            self._survey = await self._lab.survey(situation.best)
            record.parent, record.files = situation.best, await self._desk.files(situation.best)
        return Brief(
            round=record.round,
            wanted=self._plan.config.edits,
            files=record.files,
            spots=edit_targets(self._plan.surface, record.files),
            cases=self._cases,
            runs=self._survey,
            weaknesses=weaknesses.find(self._survey, self._cases, situation.tasks),
            history=dict(record.history),
            preferences=situation.preferences,
            model=self._model,
        )

    async def _gather(self, brief: Brief) -> list[Edit]:
        """New edits from each strategy in turn, as many as there is room for, and those that return."""
        offers = []
        for name, strategy in self._materials.strategies.items():
            await self._journal.show(f"gathering edits: {name}")
            offers.append(
                await self._journal.once(name, list[Edit], partial(self._offer, name, strategy, brief))
            )
        edits = {edit.id: edit for turn in zip_longest(*offers) for edit in turn if edit}
        unsettled = [edit for edit in edits.values() if not self._record.is_settled(edit)]
        new = [edit for edit in unsettled if edit.id not in brief.history]
        returning = [edit for edit in unsettled if edit.id in brief.history]
        return new[: brief.wanted] + returning[: 2 * brief.wanted]

    async def _offer(self, name: str, strategy: Strategy, brief: Brief) -> list[Edit]:
        try:
            return [
                edit.model_copy(update={"strategy": edit.strategy or name}) for edit in await strategy(brief)
            ]
        except (Stop, Invalid, Unavailable):
            raise
        except Exception as error:
            if not isinstance(error, TerretError):
                logger.exception("The strategy %s failed.", name)
            self._journal.notes.append(f"The strategy {name} failed: {error!r}")
            return []

    async def _criticise(self, edits: Sequence[Edit], brief: Brief) -> list[Edit]:
        await self._journal.show(f"criticising {len(edits)} edits")
        plan, record = self._plan, self._record
        critic = Critic(brief, plan.surface, self._leaks, self._materials.code, plan.campaign)
        sound = []
        for edit in edits:
            fate = earlier.fate if (earlier := brief.history.get(edit.id)) else None
            objection = await asyncio.to_thread(critic.objection, edit)
            if self._model and not objection and fate in (None, "dropped"):
                review = partial(critic.review, edit, self._model)
                objection = await self._journal.once(f"review/{edit.id}", str | None, review)
            if objection:
                if fate in (None, "open", "dropped"):
                    record.mark(edit, "dropped", objection)
                await record.drop([([edit], objection, None)])
            elif fate != "suspect":
                record.mark(edit, "open")
                sound.append(edit)
        return sound

    def _why_nothing(self, brief: Brief) -> str:
        if not brief.weaknesses:
            return "Every dev case that was run passes. Harder cases would give it something to find."
        if all(weakness.outside for weakness in brief.weaknesses):
            return "What still fails lies outside the harness. See `terret weaknesses`."
        hint = "" if self._model else " With a model in [proposer], it could also rewrite text."
        return f"No strategy has anything left to try.{hint}"
