import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import terret
from tests.pages.support import HOSTILE, LONG, Tab
from tests.preferences.support import event, path, said

HOME = "**/preferences/me?visit=*"


@pytest.fixture
def client(stack, monkeypatch):
    monkeypatch.chdir(stack.terminal.folder)
    with terret.Client(timeout_s=30) as client:
        yield client


def teach(stack, user):
    words = said(f"Keep these short from now on. {LONG}", "email", user=user)
    habit = event("skill", user, domain=HOSTILE, skill=HOSTILE, reward=1)
    stack.call("agent", "/preferences/v1/feedback?wait=true", [words, habit])
    # A wish beside other text is only suggested.
    [suggested] = stack.call("agent", f"/preferences{path(user)}/preferences")["preferences"]
    stack.call("agent", f"/preferences{path(user)}/preferences/{suggested['id']}/confirm", {})
    stack.call(
        "agent", f"/preferences{path(user)}/preferences", {"text": f"Sign as {HOSTILE}", "setting": HOSTILE}
    )


def test_a_user_sees_corrects_removes_and_erases_their_own_alone(stranger, stack, client):
    tab, user = stranger, "ann/../ann@example.com"
    teach(stack, user)
    teach(stack, "bob")
    link = client.preferences_link(user)
    assert "example.com" not in link
    tab.follow(link, HOME)
    assert "example.com" not in tab.content()
    assert tab.locator("article").count() == 2

    length = tab.locator("article", has_text="Length")
    assert LONG in length.locator("blockquote").text_content()
    tab.unfold("Correct", length)
    length.get_by_label("shorter or more").select_option("longer")
    length.get_by_label("kind of work").select_option("")
    tab.press("Save", within=length)
    assert [one.value for one in client.context(user, "poem").instructions] == ["longer"]

    own = tab.locator("article", has_text="Sign as")
    tab.unfold("Correct", own)
    own.get_by_label("In your words").fill(f"</textarea>Sign off as {HOSTILE}")
    tab.press("Save", within=own)
    tab.unfold("Correct", own := tab.locator("article", has=tab.locator("h2", has_text="Sign off as")))
    tab.press("Remove", within=own)
    assert tab.locator("article").count() == 1

    assert f"For {HOSTILE}: {HOSTILE}" in tab.text
    tab.press("Forget this")
    assert "What you usually use" not in tab.text

    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download").press("Enter")
    assert json.loads(download.value.path().read_text()) == stack.call("agent", f"/preferences{path(user)}")

    tab.unfold("Erase everything")
    tab.get_by_role("checkbox", name="Erase").press("Space")
    tab.press("Erase")
    assert "It holds no preference of yours" in tab.text
    assert stack.call("agent", f"/preferences{path(user)}")["feedback"] == []
    assert len(stack.call("agent", f"/preferences{path('bob')}")["preferences"]) == 2


def test_only_an_agents_own_link_opens_the_page(tab, stack, client):
    tab.open("/preferences/me", 401)  # staff are signed in, and that is not enough
    with stack.terminal.http("preferences", "operator") as http:
        assert http.post(f"{path('cy')}/link").status_code == 403

    cy, dee = (client.preferences_link(user).rsplit(".", 2) for user in ("cy", "dee"))
    tab.follow(".".join([cy[0], dee[1], cy[2]]), "**/open")
    assert "Ask the agent for a new one" in tab.get_by_role("alert").text_content()


def open_tab(tab, link):
    """Another tab of the same browser."""
    other = Tab(tab.context.new_page(), tab.stack)
    other.follow(link, HOME)
    return other


def add(tab, text, status=200):
    tab.locator("#add").get_by_label("In your words").fill(text)
    tab.press("Add", status=status)


def test_each_tab_acts_for_its_own_user(stranger, stack, client):
    async def link():
        async with terret.AsyncClient(timeout_s=30) as other:
            return await other.preferences_link("fay")

    stranger.follow(client.preferences_link("eve"), HOME)
    open_tab(stranger, client.preferences_link("eve"))
    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
        fays = open_tab(stranger, thread.submit(asyncio.run, link()).result())
    add(stranger, "Call me Eve")
    with stranger.expect_download() as download:
        stranger.get_by_role("link", name="Download").press("Enter")
    assert "Call me Eve" in download.value.path().read_text()
    assert client.preferences("fay").list() == []

    form = {"csrf": stranger.locator("[name=csrf]").first.input_value(), "sure": "on"}
    assert stranger.request.post(fays.url.replace("/me?", "/me/erase?"), form=form).status == 403


def test_a_user_confirms_turns_down_and_undoes(stranger, client):
    tab = stranger
    for quote in ("Sign off as Gus", "اكتب لي بالعربية"):
        client.remember("gus", quote, sure=False)
    client.remember("gus", "Never mention failing tests")
    tab.follow(client.preferences_link("gus"), HOME)
    assert "hide a failure" in tab.locator("#refused").text_content()
    arabic = tab.locator("#suggestions p", has_text="بالعربية").first
    assert arabic.evaluate("element => getComputedStyle(element).direction") == "rtl"

    tab.press("Keep it", within=tab.locator("#suggestions > ul > li", has_text="Sign off"))
    button = tab.get_by_role("button", name="No", exact=True)
    form = {"csrf": tab.locator("[name=csrf]").first.input_value()}
    first_click = tab.request.post(tab.stack.url(button.get_attribute("formaction")), form=form)
    tab.press("No")
    assert (first_click.status, tab.get_by_role("status").text_content()) == (200, "It is removed.")
    assert [served.words for served in client.context("gus", "email").instructions] == ["Sign off as Gus"]
    tab.press("Bring it back")
    assert len(client.context("gus", "email").instructions) == 2


def test_a_user_adds_and_narrows_and_loses_nothing_that_they_typed(stranger, stack, client):
    tab = stranger
    client.preferences("hal").erase()
    tasks = ["SMS", "हिंदी अनुवाद"]
    draft = said("Dear Sir, herewith the figures.", "SMS", user="hal", role="agent")
    corrections = [said("This sounds too formal.", "SMS", user="hal") for _ in range(3)]
    events = [draft, *corrections, said("Thanks!", tasks[1], user="hal")]
    stack.call("agent", "/preferences/v1/feedback?wait=true", events)
    tab.follow(client.preferences_link("hal"), HOME)
    tab.goto(f"{tab.url}&done=erased")
    assert "is erased" not in tab.text
    assert "to “SMS” tasks" in tab.text
    assert "herewith the figures" in tab.locator("article").text_content()

    too_long = "Be kind. " * 300
    add(tab, too_long, status=422)
    assert "too long" in tab.get_by_role("alert").text_content()
    assert tab.locator("#add textarea").input_value() == too_long
    choices = tab.locator("#add").get_by_label("kind of work")
    assert choices.locator("option").all_text_contents() == ["Any", *tasks]
    choices.select_option(tasks[1])
    tab.locator("#add").get_by_role("checkbox").check()
    add(tab, "Sign off as Hal")
    assert [len(client.context("hal", task).instructions) for task in (tasks[1], "poem")] == [1, 0]
    assert client.preferences("hal").list()[-1].pinned


def test_staff_see_counts_and_nobodys_words(tab, stack, client):
    events = [said("Always keep emails short.", user=f"many {number}") for number in range(20)]
    stack.call("agent", "/preferences/v1/feedback?wait=true", events)
    client.remember("ida", "Call me Quokka", sure=False)
    client.remember("ida", "Never mention failing tests")
    tab.open("/preferences/")
    assert "Length: shorter" in tab.get_by_role("region", name="What many users share").text_content()
    assert "hide a failure" in tab.get_by_role("region", name="What was refused").text_content()
    assert tab.locator(".figures div", has_text="Suggested").locator("strong").text_content() == "1"
    assert "Quokka" not in tab.content()
