"""How the status page looks and behaves in real Chromium.

With `-o tmp_path_retention_policy=all`, screenshots are left in the test's folder.
docs/status-page.png is the light `first` of them.
"""

import random
import re
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from mailfilter.store.history import Action
from mailfilter.store.layer_names import layer_name
from mailfilter.store.mailbox.folders import Folder, Folders
from mailfilter.store.mailbox.messages import Messages, Place
from mailfilter.store.mailbox.requests import MoveRequests
from mailfilter.store.searching import Search
from mailfilter.store.sender_lists import SenderLists
from mailfilter.store.web_tokens import WebTokens
from mailfilter.teach.door import record
from tests.mailbag import compose, first_lessons, ham, spam
from tests.records import days_ago, decision, lesson, record_outcomes
from tests.web.page import serving_page

MARKUP = '"><img src=x onerror="document.title=1"><script>document.title=1</script>'


def record_a_month(store):
    chance, entries = random.Random(4), []
    record = partial(record_outcomes, store, model="home")
    for day in range(29, -1, -1):
        for count, action, said, score in [
            (chance.randint(14, 34), "kept", None, 0.01),
            (chance.randint(4, 14), "filed", None, 0.01),
            (chance.randint(8, 20) - day // 6, "junked", None, 1.0),
            (chance.randint(0, 1 + day // 6), "kept", ("spam", "reported"), 0.3),
            (chance.randint(0, 1 + day // 9), "kept", ("spam", "kept"), 0.3),
            (day in (17, 26), "junked", ("ham", "rescued"), 1.0),
        ]:
            record(count, action, said, days=day + 0.05, score=score)
    store.database.query("DELETE FROM history WHERE key NOT IN (SELECT key FROM lessons)")  # Their counts stay.
    entries += [each._replace(action="rescued") for each in store.history.search(Search(), "home", ["junked"])]
    for minutes, sender, subject, action, score, folder in [
        (55, "Garden Centre <news@garden.example>", "Spring offers from the garden centre", "junked", 0.9912, "Junk"),
        (41, "Parcel Desk <fees@parcels.example>", "Your parcel is waiting: pay the fee", "junked", 0.9954, "Junk"),
        (33, "Domain Office <notice@renew.example>", "Final notice about your domain", "junked", 0.9987, "Junk"),
        (27, "Corner Books <hello@cornerbooks.example>", "Is your order what you hoped?", "kept", 0.81, "INBOX"),
        (21, "Mara Quinn <mara@choir.example>", "Rehearsal moves to Thursday", "filed", 0.0003, "Choir"),
        (14, "Mega Draw <offers@mega-draw.example>", "You are today's lucky winner", "junked", 0.9996, "Junk"),
        (9, "Kit Larsen <kit@friends.example>", "Photos from the weekend", "possibly-good", 0.0004, "Junk"),
    ]:
        message = (spam if action == "junked" else ham)(minutes, subject=subject, sender=sender)
        verdict = "spam" if score > 0.99 else "unsure" if score > 0.5 else "ham"
        entry = decision(message, action, at=days_ago(minutes / 1440), model="home", score=score, verdict=verdict)
        entries.append(entry._replace(folder=folder if action == "filed" else None))
        Messages(store.database, "home").place([Place(folder, minutes, entry.key)])
    store.history.record(entries)


@pytest.fixture
def open_page(browser, engine, state_dir, config_file):
    """Fails the test if the page asks for anything from elsewhere, or Chromium complains."""
    for name in ("home", "work"):
        record(engine, [*first_lessons(), lesson(ham(50), "ham", "filed", "Choir")], name)
        engine.store.health.report(name)
        Folders(engine.store.database, name).save(Folder("Choir", validity=1, is_target=True))
    record_a_month(engine.store)
    complaints, requests, contexts = [], [], []
    with serving_page(engine, state_dir, config_file, ["home", "work"]) as port:

        def open_with(**options):
            contexts.append(context := browser.new_context(**options))
            page = context.new_page()
            page.on("console", lambda message: complaints.append(message.text))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(f"http://127.0.0.1:{port}/?token={WebTokens(engine.store.database).issue()}")
            return page

        yield open_with
        for context in contexts:
            context.close()
    assert complaints == []
    assert all(url.startswith(f"http://127.0.0.1:{port}/") for url in requests)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


# The lowest contrast of any text with what lies behind it, by WCAG 2.
LOWEST_CONTRAST = """() => {
  const pen = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
  const channels = (colour) => {
    pen.clearRect(0, 0, 1, 1), (pen.fillStyle = colour), pen.fillRect(0, 0, 1, 1);
    return pen.getImageData(0, 0, 1, 1).data;
  };
  const linear = (value) => (value <= 10 ? value / 255 / 12.92 : ((value / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05;
  const behind = (node) => {
    const colour = channels(getComputedStyle(node).backgroundColor);
    return colour[3] ? colour : behind(node.parentElement);
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeValue?.trim());
  return Math.min(...[...document.querySelectorAll("body *")].filter(hasText).map((node) => {
    const ratio = light(channels(getComputedStyle(node).color)) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.mark.parametrize(("scheme", "width", "background"), [("light", 1120, 244), ("dark", 360, 17)])
def test_every_page_fits_and_can_be_read(open_page, engine, tmp_path, scheme, width, background):
    def check(name):
        assert fits(page)
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        page.screenshot(path=tmp_path / f"{name}.png", full_page=True)

    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 740})
    assert "token" not in page.url
    assert page.evaluate("getComputedStyle(document.body).backgroundColor").startswith(f"rgb({background},")
    assert not re.search(r"\bham\b|default", page.inner_text("body"))
    page.screenshot(path=tmp_path / "first.png", full_page=True, clip={"x": 0, "y": 0, "width": width, "height": 912})
    engine.store.history.record(
        [decision(ham(100 + place), action, model="home") for place, action in enumerate(Action)]
    )
    page.reload()
    colours = "badge => getComputedStyle(badge).backgroundColor"
    assert len({page.locator(f".badge.{name}").first.evaluate(colours) for name in ("reported", "rescued")}) == 2
    check("overview")

    page.get_by_role("link", name="Junked").click()
    page.locator("#review li").first.get_by_role("button", name="Not spam").click()
    expect(page.get_by_role("status")).to_contain_text("Marked “Spring offers from the garden centre” as not spam.")
    check("review")

    page.get_by_role("link", name="Your parcel is waiting").click()
    expect(page.locator("#clues tr").first).to_be_visible()
    expect(page.locator("#standing")).to_be_in_viewport()
    check("message")

    page.get_by_role("button", name="Block sender").click()
    page.get_by_role("link", name="Senders").click()
    page.get_by_label("Address or domain").fill("friends.example")
    page.get_by_role("button", name="Allow").click()
    expect(page.locator("#senders .badge")).to_have_text(["blocked", "allowed"])
    check("senders")

    page.get_by_role("link", name="Overview").click()
    page.get_by_role("link", name="All accounts").click()
    page.locator("#health").get_by_role("link", name="work").click()
    expect(page.locator("#recent")).to_contain_text("No mail has come in yet")


@pytest.mark.parametrize("is_page_quicker", [False, True])
def test_a_double_click_acts_on_one_message(open_page, engine, is_page_quicker):
    page = open_page()
    page.get_by_role("link", name="Junked").click()
    page.locator("#review li").first.get_by_role("button", name="Not spam").hover()
    # The shield's clock stands still, so that a slow machine cannot outlast it.
    (session := page.context.new_cdp_session(page)).send("Animation.enable")
    session.send("Animation.setPlaybackRate", {"playbackRate": 0})
    for _ in range(2):
        page.mouse.down()
        page.mouse.up()
        if is_page_quicker:
            expect(page.get_by_role("status")).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("Spring offers")
    assert MoveRequests(engine.store.database).counts() == {"home": 1}


def test_a_long_list_is_paged_and_an_action_keeps_the_place_in_it(open_page, engine):
    engine.store.history.record(
        [decision(spam(number, subject=f"Offer {number}."), account="work", model="work") for number in range(257)]
    )
    page = open_page()
    page.locator("#health").get_by_role("link", name="work").click()
    page.get_by_role("link", name="Junked 257").click()
    page.get_by_role("searchbox").fill("offer")
    page.keyboard.press("Enter")
    page.wait_for_url("**q=offer")
    for skip in (100, 200):
        page.get_by_role("link", name="Next page").click()
        page.wait_for_url(f"**skip={skip}")
    address, last = page.url, page.locator("#review li").last
    last.get_by_role("button", name="Spam", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("Offer 256.")
    assert page.url.startswith(f"{address}&done=")
    expect(last).to_be_in_viewport()

    page.get_by_label("Select all 56").check()
    page.locator("#ticked").get_by_role("button", name="Not spam").click()
    expect(page.get_by_role("status")).to_contain_text("Marked 56 messages as not spam.")
    expect(page.get_by_role("link", name="Junked 200")).to_be_visible()


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_a_press_keeps_the_ticks_and_moves_the_focus_to_the_next_message(open_page):
    page = open_page()
    page.get_by_role("link", name="Junked").click()
    rows = page.locator("#review li")
    rows.last.get_by_role("checkbox").check()
    press(page, "Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing was done")
    rows.nth(1).get_by_role("button", name="Spam", exact=True).focus()
    press(page, "Enter")
    expect(rows).to_have_count(3)
    expect(rows.nth(1)).to_contain_text("Final notice")
    expect(rows.nth(1).get_by_role("button", name="Spam", exact=True)).to_be_focused()
    expect(rows.last.get_by_role("checkbox")).to_be_checked()
    expect(page.locator(":checked")).to_have_count(1)

    page.get_by_role("link", name="Close").click()
    expect(page.get_by_role("status")).to_have_count(0)
    expect(rows.last.get_by_role("checkbox")).to_be_checked()


def test_senders_are_listed_only_on_purpose_and_exceptions_are_named(open_page, engine, tmp_path):
    def enter(sender, button=None):
        page.get_by_label("Address or domain").fill(sender)
        if button:
            page.locator("#senders").get_by_role("button", name=button).focus()
        press(page, "Enter")
        return page.get_by_role("status")

    def answer(name):
        page.keyboard.press("Tab")  # The question has the focus.
        expect(page.locator("aside button").first).to_be_focused()
        page.locator("aside").get_by_text(name, exact=True).focus()
        press(page, "Enter")

    page, listed = open_page(viewport={"width": 360, "height": 640}), SenderLists(engine.store.database).all
    page.get_by_role("link", name="Senders").click()
    expect(enter("ann@gmail.com")).to_have_text("Allow or block ann@gmail.com?")
    assert listed() == []
    page.screenshot(path=tmp_path / "question.png")
    answer("Allow")
    expect(enter("*", "Block")).to_contain_text("That would block everyone, friends included.")
    answer("Cancel")
    expect(enter("gmail.com", "Block")).to_contain_text("everyone at gmail.com")
    assert listed() == [("", "ann@gmail.com", "allow")]
    answer("Block")
    expect(page.get_by_role("status")).to_contain_text("Still allowed: ann@gmail.com.")
    expect(page.locator("#senders .badge")).to_have_text(["allowed", "blocked"])


def test_search_takes_a_pasted_sender_and_shows_a_message_once(open_page, engine):
    message = ham(9, subject="Photos from the weekend", sender="Kit Larsen <kit@friends.example>")
    engine.store.history.record([decision(message, action, model="home") for action in ("rescued", "refiled")])
    page = open_page()
    for pasted in ("Kit Larsen <kit@friends.example>", '"Larsen, Kit"<Kit@friends.example>,', "photos"):
        page.get_by_role("searchbox").fill(pasted)
        press(page, "Enter")
        expect(page.locator("#recent li .badge")).to_have_text(["refiled"])


def test_notices_have_links_and_no_backticks(open_page, engine):
    record_outcomes(engine.store, 500)
    engine.store.health.report("home", "run `mailfilter sign-in <home>`")
    page = open_page()
    assert "`" not in page.inner_text("body")
    expect(page.locator(".notice code")).to_have_text(["mailfilter sign-in <home>"])
    page.locator(".notice").get_by_role("link", name="the Junked list").click()
    expect(page.locator("#review li")).to_have_count(100)


def test_mail_in_transit_is_in_the_trial_and_on_its_users_page(open_page, engine):
    def delivery(subject, recipients):
        return decision(1, "trial", account="milter", subject=subject, recipients=recipients, extract=None)

    mine = [
        delivery("Mine 1", "bo+shop@example.org cy@example.org"),
        delivery("Mine 2", "al@a.example " * 200 + "bo+x@example.org"),
    ]
    engine.store.history.record([*mine, *[delivery("Other", "bo+shop@other.example cy@example.org")] * 600])
    page = open_page()
    page.get_by_role("link", name="Trial 602").click()
    expect(page.locator("#review li").first).to_contain_text("trial: would junk")
    token = WebTokens(engine.store.database).issue(layer_name("default", "bo@example.org"))
    page.goto(urljoin(page.url, f"/?token={token}"))
    expect(page.locator("#recent .subject")).to_have_text(["Mine 2", "Mine 1"])


def test_a_visitor_without_a_link_is_told_how_to_get_one(browser, engine, state_dir, config_file):
    with serving_page(engine, state_dir, config_file, ["home"]) as port, browser.new_page() as page:
        assert page.goto(f"http://127.0.0.1:{port}/").status == 401
        expect(page.locator("code").first).to_have_text("mailfilter web-link")
        expect(page.locator("main")).to_contain_text("In the demo")


def test_another_port_of_the_host_is_not_sent_the_token(open_page):
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Cookie"])
            self.send_response(200)
            self.end_headers()

    page = open_page().context.new_page()
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, args=[0.01]).start()
        try:
            for path in ("/", "/message"):
                page.goto(f"http://127.0.0.1:{neighbour.server_port}{path}")
        finally:
            neighbour.shutdown()
    assert set(heard) == {None}


def test_markup_in_mail_stays_text(open_page, engine):
    message = compose(MARKUP + "W" * 300, MARKUP)
    engine.store.history.record([decision(message, "filed", sender=MARKUP, folder=MARKUP, reason=MARKUP)])
    engine.store.health.report("home", MARKUP)
    page = open_page(viewport={"width": 360, "height": 700})
    page.get_by_role("searchbox").fill(MARKUP)
    for step in (lambda: page.keyboard.press("Enter"), page.locator("#recent a.subject").first.click):
        with page.expect_navigation():
            step()
        assert MARKUP in page.inner_text("main")
        assert page.locator("main img, body script").count() == 0
        assert fits(page)
