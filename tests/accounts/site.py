from mailfilter.accounts.single_pass import run_once
from mailfilter.config import load_config
from mailfilter.config.sections import StoreSettings
from mailfilter.engine import Engine
from mailfilter.judge import Policy
from mailfilter.mail.extract import extract
from mailfilter.service import Context
from mailfilter.store import open_store
from tests.mailbag import ham, spam
from tests.servers.daemon import daemon, write_config
from tests.waiting import wait_for


class Site:
    """One user's mailbox, with a filter that is run as a process or a pass at a time, and a view of its store."""

    def __init__(self, user, folder, stack):
        self.user = user
        self.state_dir = folder / "state"
        self.config_path = folder / "config.toml"
        self.store = open_store(self.state_dir, StoreSettings())
        self.name = user.account()["name"]
        self._stack = stack
        stack.callback(self.store.close)
        self.configure()

    def configure(self, sections=None, **keys):
        write_config(self.config_path, [self.user.account(**keys)], **sections or {})

    def seed(self, count=30):
        self.user.seed(map(ham, range(count)))
        self.user.seed(map(spam, range(count)), "Junk", flags=())
        return self

    def start(self, *arguments):
        running = self._stack.enter_context(daemon(self.config_path, self.state_dir, *arguments))
        running.wait_until_watching()
        return running

    def context(self, dry_run=False):
        config = load_config(self.config_path)
        engine = Engine(self.store, Policy(config.filter, config.rule))
        return Context(config, self.config_path, self.state_dir, engine, dry_run)

    def run_once(self, dry_run=False):
        run_once(self.context(dry_run))

    def lesson(self, message):
        """Its label, origin and folder, or None. A doubted report or rescue is given as the plain one."""
        key = extract(message).key
        found = self.store.lessons.find("default", [key]).get(key)
        return found and (found.label, found.origin.replace("doubted-r", "r"), found.folder)

    def actions(self, message):
        return [entry.action for entry in self.store.history.of_message(self.name, extract(message).key)]

    def receive(self, message, flags=()):
        """Deliver to the inbox, wait for a running daemon to decide, and return where the message then is."""
        self.user.deliver(message, flags=flags)
        wait_for(lambda: self.actions(message))
        return self.user.folder_of(message)

    def problem(self):
        health = self.store.health.all().get(self.name)
        return health and health.problem
