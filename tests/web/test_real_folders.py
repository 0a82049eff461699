"""What the page says in Chromium, beside the real folders on Dovecot, with the real daemon between them."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from mailfilter.mail.extract import extract
from mailfilter.store.web_tokens import WebTokens
from tests.mailbag import ham, spam
from tests.servers.ports import free_port
from tests.servers.quirks import Quirks, quirk_proxy
from tests.waiting import wait_for

ALL_UNSURE = {"ham_threshold": 1e-300, "spam_threshold": 1 - 1e-15}
GONE = "Deleted or moved away."


class Desk:
    """The user's browser."""

    def __init__(self, site, page, port):
        self.site, self.page = site, page
        page.goto(f"http://127.0.0.1:{port}/?token={WebTokens(site.store.database).issue()}")
        self._home = page.url

    def go(self, address=""):
        self.page.goto(self._home + address)

    def open(self, message):
        self.go(f"message?account={self.site.name}&key={extract(message).key}")

    def press(self, name, within="body"):
        with self.page.expect_navigation():
            self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    def agrees(self, message, words, folder):
        """The open page comes to say this by itself, and the server bears it out."""
        expect(self.page.locator("#where")).to_have_text(words)
        assert self.site.user.folder_of(message) == folder

    def comes_to_say(self, words, selector="#where"):
        wait_for(lambda: self.page.reload() and words in self.page.inner_text(selector))


@pytest.fixture
def troubles():
    """What the way to the server does at the moment."""
    return set()


@contextmanager
def unless(is_noticed, troubles):
    """Keeps the daemon from seeing what happens meanwhile."""
    troubles.update([] if is_noticed else ["slow"])
    try:
        yield
    finally:
        troubles.clear()


@pytest.fixture
def proxy(server, troubles):
    class Troubled(Quirks):
        def refusal(self, command):
            return b"NO [UNAVAILABLE] down for maintenance" if "down" in troubles else None

        def command(self, command):
            wait_for(lambda: "slow" not in troubles)
            return command.replace(b"UID MOVE", b"UID NONSENSE") if "no moves" in troubles else command

    with quirk_proxy(server.port, Troubled) as running:
        yield running


@pytest.fixture
def settings():
    """Under [filter], and of the account."""
    return {}, {}


@pytest.fixture
def desk(site, proxy, browser, settings):
    port = free_port()
    for folder in ("Receipts", "Choir"):
        site.user.seed([ham(90 + len(folder))], folder)
    sections = {"web": {"listen": f"127.0.0.1:{port}"}, "filter": settings[0]}
    site.configure(sections, port=proxy.port, sort_into=["Receipts", "Choir"], poll_seconds=1, **settings[1])
    site.seed().start()
    with browser.new_page() as page:
        yield Desk(site, page, port)


def received(site, message, folder):
    assert site.receive(message) == folder
    return message


def test_buttons_and_undo_move_the_real_message(desk, site):
    receipt = received(site, ham(1000, subject="Your receipt"), "INBOX")
    desk.open(receipt)
    desk.agrees(receipt, "In the inbox.", "INBOX")
    desk.page.get_by_label("Folder").select_option("Receipts")
    desk.press("File")
    desk.agrees(receipt, "In Receipts.", "Receipts")
    filed = site.lesson(receipt)

    desk.press("Spam")
    expect(desk.page.get_by_role("status")).to_contain_text("Marked “Your receipt” as spam.")
    desk.agrees(receipt, "In Junk.", "Junk")
    desk.press("Undo")
    desk.agrees(receipt, "In Receipts.", "Receipts")
    assert site.lesson(receipt) == filed

    desk.press("Spam")
    desk.agrees(receipt, "In Junk.", "Junk")
    desk.press("Not spam")
    desk.agrees(receipt, "In Receipts.", "Receipts")
    assert site.lesson(receipt) == ("ham", "rescued", "Receipts")

    junked = [received(site, spam(number), "Junk") for number in (1001, 1002, 1003)]
    desk.go("review?list=junked")
    for message in junked[:2]:
        desk.page.locator(f"[value^='{extract(message).key} ']").check()
    desk.press("Not spam", "#ticked")
    expect(desk.page.locator("#confirmed")).to_have_text("2: In the inbox.")
    assert list(map(site.user.folder_of, junked)) == ["INBOX", "INBOX", "Junk"]
    desk.press("Undo")
    expect(desk.page.locator("#confirmed")).to_have_text("2: In Junk.")
    assert [(site.user.folder_of(each), site.lesson(each)) for each in junked] == [("Junk", None)] * 3
    expect(desk.page.locator("nav")).to_contain_text("Junked 3")
    expect(desk.page.locator("#review li .where")).to_have_text(["In Junk."] * 3)

    wronged = site.user.deliver(ham(1004, sender="new@example.net"), "Junk")
    desk.go("review?list=possibly-good")
    desk.comes_to_say("In Junk.", "#review")
    desk.press("Not spam", "#review li")
    expect(desk.page.locator("#confirmed")).to_have_text("In the inbox.")
    assert site.user.folder_of(wronged) == "INBOX"


@pytest.mark.parametrize("settings", [(ALL_UNSURE, {"unsure_folder": "Unsure"})])
def test_unsure_mail_is_answered_from_its_list(desk, site):
    message = received(site, ham(1000, sender="new@example.net"), "Unsure")
    desk.go("review?list=unsure")
    expect(desk.page.locator("#review .where")).to_have_text("In Unsure.")
    desk.press("Not spam", "#review li")
    expect(desk.page.locator("#confirmed")).to_have_text("In the inbox.")
    assert (site.user.folder_of(message), site.lesson(message)) == ("INBOX", ("ham", "rescued", None))
    desk.press("Undo")
    expect(desk.page.locator("#confirmed")).to_have_text("In Unsure.")
    assert (site.user.folder_of(message), site.lesson(message)) == ("Unsure", None)


def test_a_blocked_sender_is_junked_at_once_and_until_undo(desk, site):
    desk.open(received(site, ham(1000, sender="Shop <news@shop.example>"), "INBOX"))
    expect(desk.page.locator("#reasons")).to_contain_text("like your good mail")
    desk.press("Block all of shop.example")
    expect(desk.page.locator("#reasons")).to_contain_text("block list")
    received(site, ham(1001, sender="offers@mail.shop.example"), "Junk")
    desk.press("Undo")
    received(site, ham(1002, sender="offers@mail.shop.example"), "INBOX")


@pytest.mark.parametrize("is_noticed", [True, False])
def test_undo_on_deleted_mail_raises_no_alarm(desk, site, troubles, is_noticed):
    desk.open(message := received(site, ham(1000), "INBOX"))
    desk.press("Spam")
    desk.agrees(message, "In Junk.", "Junk")
    with unless(is_noticed, troubles):
        site.user.move(message, "Junk", "Trash")
        if is_noticed:
            desk.comes_to_say(GONE)
        desk.press("Undo")
    expect(desk.page.locator("[data-moving]")).to_have_count(0)
    expect(desk.page.locator("#where")).to_contain_text(GONE)
    assert (site.user.folder_of(message), site.lesson(message)) == ("Trash", None)
    desk.go()
    desk.comes_to_say("All is well", "#verdict")


@pytest.mark.parametrize("is_noticed", [True, False])
@pytest.mark.parametrize(("button", "pressed_to", "dragged_to"), [("Spam", "Junk", "Choir"), ("File", "Choir", "Junk")])
def test_undo_leaves_what_the_user_has_since_dragged(desk, site, troubles, is_noticed, button, pressed_to, dragged_to):
    desk.open(message := received(site, ham(1000), "INBOX"))
    desk.page.get_by_label("Folder").select_option("Choir")
    desk.press(button)
    desk.agrees(message, f"In {pressed_to}.", pressed_to)
    with unless(is_noticed, troubles):
        site.user.move(message, pressed_to, dragged_to)
        wait_for(lambda: not is_noticed or len(site.actions(message)) == 3)
        desk.press("Undo")
    expect(desk.page.locator("[data-moving]")).to_have_count(0)
    expect(desk.page.locator("#where")).to_contain_text(f"In {dragged_to}.")
    assert site.user.folder_of(message) == dragged_to
    assert site.lesson(message)[0] == ("spam" if dragged_to == "Junk" else "ham")


def test_an_undone_press_is_not_counted(desk, site):
    desk.open(message := received(site, ham(1000), "INBOX"))
    desk.press("Spam")
    desk.agrees(message, "In Junk.", "Junk")
    desk.page.goto(desk.page.url.replace("message?", "?"))
    expect(desk.page.locator("#results")).to_contain_text("1 reported")
    desk.press("Undo")
    expect(desk.page.locator("#results")).to_contain_text("0 reported")
    expect(desk.page.locator("#recent .where")).to_have_text(["In the inbox."])


def test_search_finds_what_another_filter_put_in_junk(desk, site):
    site.user.deliver(spam(1000, subject="Newly junked"), "Junk")
    for message, words in [(spam(7), extract(spam(7)).sender), (spam(1000, subject="Newly junked"), "newly")]:
        desk.go(f"?q={words}")
        desk.comes_to_say("In Junk.", "#recent")
        desk.page.locator("#recent a.subject").click()
        desk.press("Not spam")
        desk.agrees(message, "In the inbox.", "INBOX")


def test_moves_wait_while_the_server_is_down_or_refuses_them(desk, site, proxy, troubles):
    junked, kept = received(site, spam(1000), "Junk"), received(site, ham(1000), "INBOX")
    troubles.add("no moves")
    desk.open(junked)
    desk.press("Not spam")
    expect(desk.page.locator("#where")).to_contain_text("In Junk. Waiting to be moved to the inbox: ")
    desk.press("Spam")
    troubles.clear()
    desk.agrees(junked, "In Junk.", "Junk")
    assert (site.actions(junked), site.lesson(junked)[0]) == (["junked", "confirmed"], "spam")

    troubles.add("down")
    proxy.hang_up()
    wait_for(lambda: site.store.health.all()[site.name].at != site.store.health.all()[site.name].last_scan)
    desk.open(junked)
    desk.press("Not spam")
    expect(desk.page.locator("#where")).to_contain_text("In Junk. Waiting to be moved to the inbox: ")
    desk.open(kept)
    site.user.imap.delete_folder("Choir")
    desk.page.get_by_label("Folder").select_option("Choir")
    desk.press("File")
    assert (site.user.folder_of(junked), site.actions(junked)[-1]) == ("Junk", "confirmed")
    troubles.clear()
    desk.agrees(kept, "In the inbox. Could not be moved to Choir: there is no such folder.", "INBOX")
    desk.open(junked)
    desk.agrees(junked, "In the inbox.", "INBOX")
    desk.go()
    expect(desk.page.locator("main")).to_contain_text("1 requested move could not be made")
    desk.press("Dismiss")
    expect(desk.page.locator("main")).not_to_contain_text("could not be")


def test_one_press_on_the_questions_tab_moves_a_slip_back(desk, site):
    received(site, spam(1000), "Junk")
    junk = site.user.messages("Junk")
    site.user.imap.select_folder("Junk")
    site.user.imap.move(site.user.imap.search(), "Receipts")
    desk.comes_to_say("Questions", "body")
    desk.page.get_by_role("link", name="Questions").first.click()
    expect(desk.page.locator("#question-1 h2")).to_contain_text(f"Did you mean to rescue {len(junk)} messages?")
    desk.press("No: move them back")
    expect(desk.page.locator("body")).to_contain_text("The filter has no questions.")
    wait_for(lambda: sorted(site.user.messages("Junk")) == sorted(junk))
    desk.go("review?list=junked")
    desk.comes_to_say("promo1000@", "main")
