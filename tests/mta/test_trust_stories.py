import json

import pytest

from mailfilter.lesson import Label
from mailfilter.mail.extract import extract
from mailfilter.teach.door import teaching
from mailfilter.teach.user_actions import Act, UserAction
from tests.mta.clients import MilterClient
from tests.scenarios.trust_stories import SETTINGS, Stories

DELIVERY = b"Received: from mx.example.org by store.example.org with LMTP\r\nReceived: from out.example.net by mx\r\n"


class Milter:
    """It judges mail in transit, and learns from the delivered copies, which have more hops."""

    def __init__(self, engine, client):
        self._engine, self._client = engine, client

    def is_junked(self, message):
        return self._client.status(message).startswith("Yes")

    def keep(self, messages):
        self._teach(messages, Label.HAM, Act.FOUND)

    def send(self, message):
        self._teach([message], Label.SENT, Act.FOUND)

    def report(self, message):
        self._teach([message], Label.SPAM, Act.MOVED)

    def rescue(self, message):
        assert self.is_junked(message)
        self._teach([message], Label.HAM, Act.MOVED, was_spam=True)

    def _teach(self, messages, label, act, **more):
        actions = [UserAction(extract(DELIVERY + message), label, act, **more) for message in messages]
        with teaching(self._engine, actions, "maildir", "default"):
            pass


@pytest.fixture
def door(serve, trained, address, closes):
    settings = "".join(f"{key} = {json.dumps(value)}\n" for key, value in SETTINGS.items())
    serve(f'[filter]\n{settings}[milter]\nlisten = "{address}"\nworkers = 1\n')
    return Milter(trained, closes(MilterClient(address)))


class TestInTransit(Stories):
    pass
