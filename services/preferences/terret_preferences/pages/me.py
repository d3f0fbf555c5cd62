"""A user's own page, where they see, correct, export and erase what is known of them."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from terret.api.preferences import MAX_LABEL_CHARS, MAX_STATEMENT_CHARS, Statement
from terret.errors import Invalid
from terret_preferences.application import PreferenceService
from terret_preferences.domain.aspects import ASPECTS, OTHER
from terret_preferences.domain.state import IN_FORCE
from terret_preferences.pages.visits import OWN_PAGE, Visitor
from terret_runtime.web.pages.routing import open_pages
from terret_runtime.web.pages.site import page, redirect

LabelField = Annotated[str, Form(max_length=MAX_LABEL_CHARS)]
TextField = Annotated[str, Form(max_length=MAX_STATEMENT_CHARS)]


def router(service: PreferenceService) -> APIRouter:
    """The page, and its forms."""
    routes = open_pages()

    @routes.get("/me")
    async def me(request: Request, user: Visitor) -> Response:
        known = await service.queries.export(user)
        words = await service.queries.words(user)
        return page(
            request, "me.html", agent=user.agent, known=known, words=words, aspects=ASPECTS, states=IN_FORCE
        )

    @routes.get("/me/export")
    async def export(user: Visitor) -> Response:
        known = await service.queries.export(user)
        headers = {"Content-Disposition": 'attachment; filename="preferences.json"'}
        return Response(known.model_dump_json(indent=2), headers=headers, media_type="application/json")

    @routes.post("/me/preferences/{id}")
    async def correct(
        user: Visitor,
        id: str,
        value: LabelField = "",
        text: TextField = "",
        task: LabelField = "",
        setting: LabelField = "",
    ) -> Response:
        given = {"value": value} if value else {"aspect": OTHER, "text": text}  # their own words stay words
        change = Statement(**given, task=task or None, setting=setting or None)
        await service.wishes.state(user, change, corrects=id)
        return redirect(f"{OWN_PAGE}?done=corrected")

    @routes.post("/me/preferences/{id}/remove")
    async def remove(user: Visitor, id: str) -> Response:
        await service.wishes.remove(user, id)
        return redirect(f"{OWN_PAGE}?done=removed")

    @routes.post("/me/habits/remove")
    async def forget(user: Visitor, domain: TextField) -> Response:
        await service.skills.reset(user, domain)
        return redirect(f"{OWN_PAGE}?done=removed")

    @routes.post("/me/erase")
    async def erase(user: Visitor, sure: Annotated[bool, Form()] = False) -> Response:
        if not sure:
            raise Invalid("Nothing was erased. Tick the box first.")
        await service.erase(user)
        return redirect(f"{OWN_PAGE}?done=erased")

    return routes
