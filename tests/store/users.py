"""What the users of a shared model do, and what comes of it."""

from mailfilter.judge import Verdict
from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.store.layer_names import layer_name
from mailfilter.teach.door import teaching
from mailfilter.teach.sharing.pooling import share_all
from mailfilter.teach.user_actions import Act, UserAction
from tests.mailbag import seminar


def layer(user, model="default"):
    return layer_name(model, f"{user}@example.org")


def teach(engine, user, label, *messages, act=Act.MOVED, model="default", **details):
    actions = [UserAction(extract(message), label, act, **details) for message in messages]
    with teaching(engine, actions, user, layer(user, model)):
        pass


def junked_for(engine, message, users=("ann", "bob", "cy", "newcomer")):
    judgements = engine.judge_for(message, [layer(user) for user in users])
    return [user for user, each in zip(users, judgements, strict=True) if each.verdict is Verdict.SPAM]


def report_run(engine, users=("ann", "bob", "cy")):
    for number, user in enumerate(users):
        teach(engine, user, Label.SPAM, seminar(number))


def shared_lessons(engine):
    return {(each.key, each.label, each.origin) for _, each in engine.store.lessons.page("default")}


def let_days_pass(engine, days):
    engine.store.database.query("UPDATE votes SET cast_at = cast_at - ?", [days * 86400])
    share_all(engine, list(engine.store.lessons.extents()))
