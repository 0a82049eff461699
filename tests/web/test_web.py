import re
from functools import partial
from urllib.parse import urlencode

import pytest
from prometheus_client.parser import text_string_to_metric_families

from mailfilter.store.mailbox.folders import Folder, Folders
from mailfilter.store.mailbox.intents import unpack_entry
from mailfilter.store.mailbox.requests import MoveRequests
from mailfilter.store.sender_lists import SenderLists
from mailfilter.store.web_tokens import WebTokens
from mailfilter.teach.door import record
from mailfilter.teach.slips import open_questions
from tests.mailbag import compose, first_lessons, ham, spam
from tests.records import decision, lesson
from tests.web.page import fetch, serving_page

HOME, WORK = "me@example.org", "work"
MINE = decision(spam(1, subject="For home"), account=HOME, model=HOME)
THEIRS = decision(spam(2, subject="For work"), account=WORK, model=WORK)


@pytest.fixture
def port(engine, state_dir, config_file):
    record(engine, first_lessons(), HOME)
    engine.store.history.record([MINE, THEIRS])
    with serving_page(engine, state_dir, config_file, [HOME, WORK]) as port:
        yield port


@pytest.fixture
def holder(port, engine):
    """holder(account) fetches with a token for that account."""
    issue = WebTokens(engine.store.database).issue
    return lambda account="": partial(fetch, port, Authorization=f"Bearer {issue(account)}")


def page_of(entry):
    return f"/message?account={entry.account}&key={entry.key}"


def button(entry, label="ham", **more):
    return {"account": entry.account, "key": entry.key, "label": label, **more}


def test_nothing_private_is_served_without_a_token(port):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Cookie": "mailfilter-token=\xe9"}):
        for path, form in [("/", None), ("/?token=", None), (page_of(MINE), None), ("/correct", button(MINE))]:
            assert fetch(port, path, form, **headers).status == 401


def test_a_link_becomes_a_cookie_until_it_is_revoked(command, port):
    reply = fetch(port, command("web-link").strip().removeprefix(f"http://127.0.0.1:{port}"))
    assert reply.status == 303
    place, (cookie, *attributes) = reply.headers["Location"], reply.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax", f"Path={place}"} <= set(attributes)
    assert "For home" in fetch(port, place, Cookie=cookie).text
    assert fetch(port, place).status == 401
    assert fetch(port, place.rstrip("/")).headers["Location"] == place
    assert command("web-link", "--revoke") == "Revoked 1 link.\n"
    assert fetch(port, place, Cookie=cookie).status == 401


def test_an_accounts_token_opens_that_account_alone(holder):
    get = holder(WORK)
    for path in ("/", "/?account=", "/?q=for", "/review?list=junked"):
        assert "For work" in get(path).text
        assert "For home" not in get(path).text
        assert HOME not in get(path).text
    for path in (f"/?account={HOME}", page_of(MINE), page_of(MINE._replace(account=WORK))):
        assert get(path).status == 404
    assert get("/correct", button(MINE)).status == 404
    assert get("/correct", {"label": "ham", "ticked": f"{MINE.key} {HOME}"}).status == 404


def test_host_and_origin_are_checked(port, engine):
    get = partial(fetch, port, Cookie=f"mailfilter-token={WebTokens(engine.store.database).issue()}")
    assert get("/", Host=f"localhost:{port}").status == 200
    assert get("/", Host=f"rebound.example:{port}").status == 403
    for origin in ({}, {"Origin": "null"}, {"Origin": "http://other.example"}, {"Origin": "http://127.0.0.1:1"}):
        assert get("/correct", button(MINE), **origin).status == 403
    assert engine.store.history.of_message(HOME, MINE.key) == [MINE]
    assert get("/correct", button(MINE), Origin=f"http://127.0.0.1:{port}").status == 303


def test_works_behind_a_proxy(engine, state_dir, config_file):
    engine.store.history.record([MINE])
    with serving_page(engine, state_dir, config_file, [HOME], 'url = "https://filter.example.org"') as port:
        get = partial(fetch, port, Host="filter.example.org", Origin="https://filter.example.org")
        cookie = get(f"/?token={WebTokens(engine.store.database).issue()}").headers["Set-Cookie"]
        assert "Secure" in cookie
        assert get("/correct", button(MINE), Cookie=cookie.partition(";")[0]).status == 303


def test_the_least_sure_come_first_until_they_are_reviewed(holder, engine):
    def to_review():
        return re.findall(r"Doubt \d", holder(HOME)("/review?list=junked").text.replace("Select Doubt", ""))

    doubts = [
        decision(spam(3, subject=f"Doubt {digit}"), account=HOME, score=0.99 + digit / 1e3) for digit in (3, 1, 2)
    ]
    engine.store.history.record(doubts)
    assert to_review() == ["Doubt 1", "Doubt 2", "Doubt 3"]
    holder()("/correct", button(doubts[1], "ham"))
    holder()("/correct", button(doubts[2], "spam"))
    assert to_review() == ["Doubt 3"]


@pytest.mark.parametrize(
    ("before", "label", "folder", "action", "origin"),
    [
        ("junked", "ham", None, "rescued", "rescued"),
        ("junked", "ham", "INBOX", "rescued", "rescued"),
        ("junked", "spam", None, "confirmed", "reported"),
        ("kept", "spam", None, "reported", "reported"),
        ("kept", "ham", None, "confirmed", "trained"),
        ("filed", "ham", "INBOX", "refiled", "filed"),
    ],
)
def test_a_button_teaches_and_is_recorded_once_the_move_is_made(holder, engine, before, label, folder, action, origin):
    Folders(engine.store.database, HOME).save(Folder("Lists", validity=1, is_target=True))
    mail = spam(1000) if label == "spam" else ham(1000)  # A report of what looks good would be doubted.
    entry = decision(mail, before, account=HOME, folder="Lists" if before == "filed" else None)
    engine.store.history.record([entry])
    assert holder()("/correct", button(entry, label, **({"folder": folder} if folder else {}))).status == 303
    taught = engine.store.lessons.find(HOME, [entry.key])[entry.key]
    assert (taught.label, taught.origin, taught.folder) == (label, origin, folder)
    request = MoveRequests(engine.store.database).of_message(HOME, entry.key)
    latest = engine.store.history.of_message(HOME, entry.key)[-1]
    assert (
        (latest.action, unpack_entry(request.entry).action) == (before, action) if request else latest.action == action
    )


def test_paging_reaches_every_decision_once(holder, engine):
    engine.store.history.record(
        [MINE._replace(subject=f"Number {number}.", key=f"{number:032x}", action="kept") for number in range(45)]
    )
    get, path, seen = holder(), "/?q=number", []
    while path:
        text = get(path).text
        seen += map(int, re.findall(r"Number (\d+)", text))
        path = (older := re.search(r'"\.([^"]*)#recent">Older', text)) and older[1].replace("&amp;", "&")
    assert seen == list(range(44, -1, -1))


def test_each_list_has_its_own_mail_once(holder, engine):
    def entry(number, action, verdict):
        return decision(ham(number, subject=f"Case {number}"), action, account=HOME, verdict=verdict)

    unsure = entry(1, "kept", "unsure")
    others = [entry(2, "set-aside", "unsure"), entry(3, "possibly-good", "ham"), entry(4, "kept", "ham")]
    trials = [entry(5, "trial", "spam"), entry(6, "trial", "unsure")]
    engine.store.history.record([unsure._replace(at=unsure.at - 1), unsure, *others, *trials])
    for name, numbers in {"unsure": ["2", "1"], "possibly-good": ["3"], "trial": ["5"]}.items():
        assert re.findall(r">Case (\d)", holder()(f"/review?list={name}").text) == numbers
    assert "trial: would junk" in holder()("/").text


@pytest.mark.parametrize("words", ["larsen", "SOREN", "Søren", "o'neill", "“O’Neill”", "cafe"])
def test_search_knows_names_and_ignores_accents_and_quotes(holder, engine, words):
    message = compose("At the café", sender='"Søren O’Neill Larsen" <kit@friends.example>')
    engine.store.history.record([decision(message, account=HOME)])
    for page in ("/?", "/review?list=junked&"):
        found = holder()(page + urlencode({"q": words})).text.partition('role="search"')[2]
        assert "Søren O’Neill Larsen" in found
        assert "For home" not in found


def test_an_action_leads_back_to_its_page_and_to_no_other_site(holder):
    here = "review?account=work&list=junked&q=for+a%26b&skip=100"
    assert holder()("/correct", button(MINE, back=here)).headers["Location"].startswith(f"{here}&done=")
    for elsewhere in ("//other.example", "https://other.example/", "review?\r\nX: y"):
        assert holder()("/correct", button(MINE, back=elsewhere)).headers["Location"].startswith("./?done=")


def test_a_form_that_is_sent_twice_acts_once(holder, engine):
    for _ in range(2):
        holder()("/correct", button(MINE, "spam", showing="1"))
    assert [entry.action for entry in engine.store.history.of_message(HOME, MINE.key)] == ["junked", "confirmed"]


@pytest.mark.parametrize(("choice", "learned"), [("accept", 1), ("drop", 0)])
def test_questions_are_shown_and_answered(holder, engine, choice, learned):
    seen = [lesson(ham(n, subject="Doubted one"), origin="doubted-reported", teacher=HOME) for n in range(500, 510)]
    record(engine, seen, HOME)
    assert "Doubted one" not in holder(WORK)("/questions").text
    form = dict(re.findall(r'name="(until|about)" value="(.*?)"', holder(HOME)("/questions").text), choice=choice)
    record(engine, [lesson(ham(n), origin="doubted-reported", teacher=HOME) for n in range(510, 516)], HOME)
    holder(WORK)("/answer", form)
    assert [len(each.lessons) for each in open_questions(engine.store)] == [16]
    holder(HOME)("/answer", form)
    assert [len(each.lessons) for each in open_questions(engine.store)] == [6]
    assert len(engine.store.lessons.find(HOME, [seen[0].key])) == learned


def test_a_users_list_is_theirs_alone(holder, engine):
    lists = SenderLists(engine.store.database)
    holder(HOME)("/list", {"sender": "Shop.example", "choice": "block"})
    holder()("/list", {"sender": "ann@example.org", "choice": "allow"})
    assert holder(WORK)("/list", {"sender": "a.example", "choice": "block", "account": HOME}).status == 404
    for owner, sender in [(HOME, "shop.example"), ("", "ann@example.org")]:
        holder(WORK)("/list", {"sender": sender, "choice": "remove", "owner": owner})
    assert lists.all() == [("", "ann@example.org", "allow"), (HOME, "shop.example", "block")]
    assert ["shop.example" in holder(name)("/senders").text for name in (HOME, WORK, "")] == [True, False, True]
    holder()("/list", {"sender": "shop.example", "choice": "remove", "owner": HOME})
    assert len(lists.all()) == 1


def test_a_sender_with_a_wildcard_gets_no_list_buttons(holder, engine):
    engine.store.history.record([entry := decision(spam(5, sender="*@example.org"), account=HOME)])
    assert ["Allow sender" in holder()(page_of(each)).text for each in (MINE, entry)] == [True, False]


@pytest.mark.parametrize(("checker", "is_shown"), [("mx.example.org", True), ("stranger.example", False)])
def test_the_unsubscribe_link_is_shown_for_proven_mail_only(engine, state_dir, config_file, checker, is_shown):
    results = f"{checker}; dmarc=pass header.from=shop.example"
    offer = compose(
        sender="a@shop.example", list_unsubscribe="<https://shop.example/u>", authentication_results=results
    )
    engine.store.history.record([entry := decision(offer, "kept", account=HOME)])
    with serving_page(engine, state_dir, config_file, [HOME], '[filter]\nauthserv_ids = ["mx.example.org"]') as port:
        page = fetch(port, page_of(entry), Authorization=f"Bearer {WebTokens(engine.store.database).issue()}").text
    assert ('href="https://shop.example/u"' in page) == is_shown


def test_a_user_without_an_account_sees_their_own_mail_in_transit(port, engine, command):
    def delivery(subject, recipients):
        return MINE._replace(account="milter", action="tagged", subject=subject, recipients=recipients, extract=None)

    engine.store.history.record(
        [delivery("Shared", "bo@example.org hidden@example.org"), delivery("Other", "cy@example.org")]
    )
    token = command("web-link", "--for", "Bo@example.org").strip().partition("=")[2]
    get = partial(fetch, port, Authorization=f"Bearer {token}")
    assert "Shared" in get("/").text
    for path in ("/", "/?q=other", "/review?list=junked", "/questions", "/senders"):
        assert (get(path).status, re.findall("Other|hidden@|For home", get(path).text)) == (200, [])
    assert {get(path).status for path in (f"/?account={HOME}", page_of(MINE), f"/message?key={MINE.key}")} == {404}
    get("/list", {"sender": "shop.example", "choice": "block"})
    assert command("block") == "shop.example  (for bo@example.org)\n"


def test_mail_in_transit_shows_what_the_mta_told(holder, engine):
    told = {"recipients": "bo@example.org", "queue_id": "4F2A", "client": "192.0.2.1", "clues": '[["casino", 2.0]]'}
    engine.store.history.record([MINE._replace(account="milter", action="tagged", extract=None, **told)])
    shown = re.findall(r"(?:To|id|Client|Clues:) <bdi>(.*?)<", holder()("/?q=4f2a").text)
    assert shown == ["bo@example.org", "4F2A", "192.0.2.1", "casino"]


def test_a_dry_run_has_no_buttons(engine, state_dir, config_file):
    engine.store.history.record([MINE._replace(action="trial")])
    with serving_page(engine, state_dir, config_file, [HOME], dry_run=True) as port:
        get = partial(fetch, port, Authorization=f"Bearer {WebTokens(engine.store.database).issue()}")
        for page in (get(path).text for path in ("/", "/review?list=trial", page_of(MINE))):
            assert ("trial: would junk" in page, "<button" in page) == (True, False)
        assert get("/correct", button(MINE)).status == 400


def test_an_account_that_was_never_scanned_is_not_well(holder):
    assert "Needs attention" in holder(HOME)("/").text


def test_a_repair_is_told_to_all_and_its_details_to_whoever_sees_everything(holder, state_dir):
    (state_dir / "damaged-1").mkdir()
    (state_dir / "damaged-1/what-was-lost.txt").write_text("Lost: history entries (up to 3).")
    assert "history entries (up to 3)" in holder()("/").text
    page = holder(HOME)("/").text
    assert "store was damaged" in page and "damaged-1" not in page


def test_bad_requests_get_a_plain_refusal(holder, caplog):
    get = holder()
    for path in ("/?skip=-1", "/?skip=1e99", "/review", "/message?account=work", "/message?account=work&key=%00"):
        assert get(path).status == 400, path
    assert get("/?q=%00%ff%25").status == 200
    for form in (button(MINE, "sent"), button(MINE, folder="Nowhere"), button(MINE, "spam", folder="INBOX")):
        assert get("/correct", form).status == 400
    assert get("/correct", button(MINE, folder="x" * 20_000)).status == 413
    assert not caplog.records


def test_metrics_and_health_need_no_token_and_name_nobody(port, engine):
    engine.store.health.report(HOME, "a message was stepped over", despite=True)
    assert fetch(port, "/healthz").status == 200
    engine.store.health.report(WORK, "login refused for boss@example.org")
    health, metrics = fetch(port, "/healthz"), fetch(port, "/metrics").text
    assert health.status == 503
    assert not re.search("@|example|For home", health.text + metrics)
    samples = [sample for family in text_string_to_metric_families(metrics) for sample in family.samples]
    assert all(sample.name.startswith("mailfilter_") for sample in samples)
    assert 'mailfilter_actions_total{action="junked",source="account-1"} 1.0' in metrics
    assert 'mailfilter_account_up{source="account-2"} 0.0' in metrics


def test_a_failing_store_is_reported(holder, engine):
    get = holder()
    engine.store.database.close()
    assert get("/").status == get("/healthz").status == 503
    assert "mailfilter_store_up 0.0" in get("/metrics").text
