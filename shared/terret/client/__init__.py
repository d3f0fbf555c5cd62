"""What an agent does with Terret: fetch its harness, get context, choose a skill, send feedback."""

from terret.api.preferences import Context, Wishes
from terret.api.skills import Choice
from terret.client.clients import AsyncClient, Client
from terret.client.live import Version

__all__ = ["AsyncClient", "Choice", "Client", "Context", "Version", "Wishes"]
