"""A campaign's model, whose calls are paid from the same account as its dev runs."""

from typing import TypeVar

from pydantic import BaseModel

from terret.errors import Invalid
from terret_proposer.domain.values import Plan
from terret_proposer.search.budget import Budget
from terret_trials.gateway.meter import CapReached, Meter, Misconfigured
from terret_trials.gateway.server import Gateway
from terret_trials.models import Chat, Reply
from terret_trials.queue.accounts import Accounts
from terret_trials.runs import Cap

M = TypeVar("M", bound=BaseModel)


def campaign_cap(plan: Plan) -> Cap:
    """The cap on all of a campaign's calls through a gateway."""
    return Cap(f"campaign {plan.campaign}", plan.config.budget_usd)


class CappedChat(Chat):
    """Sends no call that might pass the campaign's cap, whatever was lost in a restart."""

    def __init__(self, plan: Plan, accounts: Accounts) -> None:
        config = plan.config
        self._own_gateway = Gateway()
        self._plan = plan
        self._accounts = accounts
        super().__init__(
            str(config.model),
            config.base_url,
            price=config.price,
            settings=config.settings,
            gateway=self._own_gateway,
        )

    async def typed(
        self, kind: type[M], instructions: str, prompt: str, max_tokens: int | None = None
    ) -> Reply[M]:
        """As `Chat.typed`. Raises `StopCampaign` where the call might not be covered."""
        try:
            async with (
                self._accounts.budget(campaign_cap(self._plan)) as budget,
                Meter(budget) as meter,
                meter.stoppable(),
            ):
                return await super().typed(kind, instructions, prompt, max_tokens)
        except CapReached:
            raise Budget(self._plan.config).exhausted() from None
        except Misconfigured as fault:
            raise Invalid(f"The model {self.name} in [proposer]: {fault}.") from None

    async def close(self) -> None:
        """Close the connections to the gateway, and the gateway."""
        await super().close()
        await self._own_gateway.close()
