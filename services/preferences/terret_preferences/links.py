"""Signed, short-lived links by which an agent sends a user to their own page."""

from datetime import timedelta

from terret.api.preferences import PageLink
from terret.model import now
from terret_preferences.identity import User
from terret_runtime.web.pages.site import Pages

LINK = "link"
"""The purpose of a link's ticket."""
LINK_S = 15 * 60


def issue_link(site: Pages, address: str, user: User) -> PageLink:
    """A link to a user's page. Its ticket is in the fragment, which browsers send to no server."""
    ticket = site.tickets.issue(LINK, f"{user.agent}.{user.who}", LINK_S)
    return PageLink(url=f"{address}/open#{ticket}", expires_at=now() + timedelta(seconds=LINK_S))


def user_of(subject: str) -> User:
    """The user that a ticket's subject names."""
    agent, who = subject.split(".")
    return User(agent, who)
