"""A user's own page, where they see, add, correct, export and erase what is known of them."""

from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Request, Response
from pydantic import ConfigDict, Field

from terret.api.preferences import MAX_LABEL_CHARS, MAX_STATEMENT_CHARS, Statement
from terret.errors import STATUS, Invalid, NotFound, Refused
from terret.model import Model
from terret_preferences.application import PreferenceService
from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.pages.view import UserView
from terret_preferences.pages.visits import OWN_PAGE, Visit, Visiting
from terret_runtime.web.pages.routing import open_pages
from terret_runtime.web.pages.site import Pages, redirect


class PreferenceForm(Model):
    """The form that adds a preference, or corrects one."""

    model_config = ConfigDict(extra="ignore")

    text: str = ""
    value: str = Field(default="", max_length=MAX_LABEL_CHARS)
    task: str = Field(default="", max_length=MAX_LABEL_CHARS)
    setting: str = Field(default="", max_length=MAX_LABEL_CHARS)
    pinned: bool = False


class Failure(NamedTuple):
    """Why a form was not saved, with what the user typed, so that they need not type it again."""

    error: Invalid | Refused
    preference: str | None = None
    text: str | None = None


def router(service: PreferenceService) -> APIRouter:
    """The page, and its forms."""
    routes = open_pages()

    @routes.get("/me")
    async def me(request: Request, visit: Visiting) -> Response:
        return await _show(service, request, visit)

    @routes.get("/me/export")
    async def export(visit: Visiting) -> Response:
        known = await service.queries.export(visit.user)
        headers = {"Content-Disposition": 'attachment; filename="preferences.json"'}
        return Response(known.model_dump_json(indent=2), headers=headers, media_type="application/json")

    @routes.post("/me/preferences")
    async def add(request: Request, visit: Visiting, form: Annotated[PreferenceForm, Form()]) -> Response:
        return await _save(service, request, visit, form, None)

    @routes.post("/me/preferences/{id}")
    async def correct(
        request: Request, visit: Visiting, id: str, form: Annotated[PreferenceForm, Form()]
    ) -> Response:
        return await _save(service, request, visit, form, id)

    @routes.post("/me/preferences/{id}/confirm")
    async def confirm(visit: Visiting, id: str) -> Response:
        await service.wishes.confirm(visit.user, id)
        return _back(visit, "confirmed")

    @routes.post("/me/preferences/{id}/remove")
    async def remove(visit: Visiting, id: str) -> Response:
        with suppress(NotFound):  # a double click
            await service.wishes.remove(visit.user, id)
        return _back(visit, "removed")

    @routes.post("/me/habits/remove")
    async def forget(visit: Visiting, domain: Annotated[str, Form(max_length=MAX_LABEL_CHARS)]) -> Response:
        await service.skills.reset(visit.user, domain)
        return _back(visit, "removed")

    @routes.post("/me/erase")
    async def erase(visit: Visiting, sure: Annotated[bool, Form()] = False) -> Response:
        if not sure:
            raise Invalid("Nothing was erased. Tick the box first.")
        await service.erase(visit.user)
        return _back(visit, "erased")

    return routes


async def _show(
    service: PreferenceService, request: Request, visit: Visit, failure: Failure | None = None
) -> Response:
    view = UserView(await service.queries.export(visit.user))
    values = {
        "agent": visit.user.agent,
        "visit": visit.id,
        "view": view,
        "aspects": ASPECTS,
        "failure": failure,
    }
    status = 200
    if failure:
        status = STATUS[Refused if isinstance(failure.error, Refused) else Invalid]
    return Pages.of(request).render(request, "me.html", values, status)


async def _save(
    service: PreferenceService, request: Request, visit: Visit, form: PreferenceForm, id: str | None
) -> Response:
    words = await service.queries.words(visit.user)
    try:
        await service.wishes.state(visit.user, _statement(form, words.get(id or "")), corrects=id)
    except (Invalid, Refused) as error:
        return await _show(service, request, visit, Failure(error, id, form.text))
    return _back(visit, "corrected" if id else "added")


def _statement(form: PreferenceForm, old_words: str | None) -> Statement:
    """Words that are unchanged are not read again, and the user's own words stay words."""
    if len(form.text) > MAX_STATEMENT_CHARS:
        raise Invalid(
            f"This has {len(form.text):,} characters, which is too long. Shorten it, or add several."
        )
    wish = {"text": form.text}
    if form.value:
        wish = {"value": form.value}
    elif old_words:
        wish = {} if form.text == old_words else {"aspect": OTHER, "text": form.text}
    scope = {"task": form.task or None, "setting": form.setting or None}
    if not old_words and not form.value:  # new words may name their own task
        scope = {part: name for part, name in scope.items() if name}
    return Statement.model_validate({**wish, **scope, "pinned": form.pinned})


def _back(visit: Visit, done: str) -> Response:
    return redirect(f"{OWN_PAGE}?visit={visit.id}&done={done}")
