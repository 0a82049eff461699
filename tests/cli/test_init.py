"""`init`, from a script and at a terminal, against Dovecot."""

import stat
import tomllib

import pexpect
import pytest

from mailfilter.config import load_config
from mailfilter.login.providers import propose_host, provider_at
from tests.mail.receivers import with_results
from tests.mailbag import ham, spam
from tests.servers.dovecot import PASSWORD
from tests.servers.internet import autoconfig
from tests.servers.ports import free_port


@pytest.fixture
def init(cli, config, server):
    """Later flags override these. Returns all that the command said."""

    def run(address, *flags, password=PASSWORD, status=0):
        where = ["--host", "127.0.0.1", "--port", server.tls_port, "--ca-file", server.ca_file]
        done = cli("--config", config, "init", address, *where, *flags, stdin=password.encode(), status=status)
        return (done.stdout + done.stderr).decode()

    return run


def accounts(config):
    return tomllib.loads(config.read_text())["account"]


def test_a_script_gets_a_short_config_that_works(init, cli, config, server, user):
    user.seed([], "Reçus")
    said = init(user.name, password=f"{PASSWORD}\r\n")
    assert all(folder in said for folder in ("INBOX", "Junk", "Trash", "Sent", "Reçus"))
    assert "what you delete unread may count as spam" in said
    assert accounts(config) == [
        {
            "name": "example",
            "host": "127.0.0.1",
            "port": server.tls_port,
            "ca_file": str(server.ca_file),
            "user": user.name,
            "password_file": "example.password",
        }
    ]
    assert [stat.S_IMODE(file.stat().st_mode) for file in config.parent.iterdir()] == [0o600, 0o600]
    assert PASSWORD not in said
    cli("--config", config, "check")


def test_a_person_is_asked_and_may_mistype(terminal, config, server, user, internet):
    for folder in ("Choir", "Lists/[dev]", "Receipts"):
        user.seed([], folder)
    session = terminal("init", "--ca-file", server.ca_file)
    for question, answer in [
        ("Your mail address: ", user.name),
        ("IMAP server (HOST or HOST:PORT): ", f"127.0.0.1:{server.tls_port}"),
        ("Password for", "hunter2"),
        ("Password for", PASSWORD),
        ("Sort into which", "2 9"),
        ("Sort into which", "3, 2"),
        ("New folders to make", "Travel, Spam"),
        ("New folders to make", "Travel, Clubs/Chöre, Receipts"),
        ("in Newsletters, from today? [no]", "sure"),
        ("in Newsletters, from today? [no]", "Y"),
        ("out of your inbox? [yes]", ""),
    ]:
        session.expect_exact(question)
        session.sendline(answer)
    session.expect(pexpect.EOF)
    assert session.wait() == 0
    [account] = load_config(config).account
    assert account.sort_into == ("Lists/[dev]", "Receipts", "Travel", "Clubs/Chöre")
    assert account.own_folders == {"newsletters_folder": "Newsletters", "unsure_folder": "Unsure"}
    assert {"Travel", "Clubs/Chöre", "Newsletters", "Unsure"} <= set(user.folders())
    screen = session.logfile_read.getvalue()
    assert "refused the login" in screen
    assert "hunter2" not in screen
    assert PASSWORD not in screen


@pytest.fixture
def publish(internet, server):
    """Have example.org say that its mail is at this host, which is the test's Dovecot."""

    def at(host):
        internet.add("_imaps._tcp.example.org", "SRV", f"0 1 {server.tls_port} {host}.")
        internet.add(host, "A", "127.0.0.1")

    return at


def test_a_script_needs_only_the_address(cli, config, server, user, internet):
    internet.add("mail.example.org", "A", "127.0.0.1")
    settings = autoconfig(("mail.%EMAILDOMAIN%", server.port, "STARTTLS", "%EMAILADDRESS%"))
    internet.serve("autoconfig.example.org/mail/config-v1.1.xml", settings)
    cli("--config", config, "init", user.name, "--ca-file", server.ca_file, stdin=PASSWORD.encode())
    [account] = load_config(config).account
    assert (account.host, account.port, account.security) == ("mail.example.org", server.port, "starttls")


@pytest.mark.parametrize("flags", [[], ["--yes"]])
def test_a_script_sends_no_password_outside_the_domain(cli, config, server, user, internet, publish, flags):
    publish("imap.example.net")
    command = ["--config", config, "init", user.name, "--ca-file", server.ca_file, *flags]
    refusal = cli(*command, stdin=PASSWORD.encode(), status=2).stderr.decode()
    assert "imap.example.net is outside example.org" in refusal
    assert "imap.example.net" not in internet.names_asked
    assert not config.exists()
    cli(*command, *refusal.partition(", add ")[2].split(), stdin=PASSWORD.encode())
    assert accounts(config)[0]["host"] == "imap.example.net"


@pytest.mark.parametrize(("answer", "host"), [("yes", "imap.example.net"), ("", "127.0.0.1")])
def test_a_person_is_asked_about_a_server_outside_the_domain(terminal, config, server, user, publish, answer, host):
    publish("imap.example.net")
    session = terminal("init", user.name, "--ca-file", server.ca_file, "--sort-into", "X*", "--newsletters-folder", "N")
    for question, reply in [
        ("may your password go there? [no]", answer),
        *([] if answer else [("IMAP server", f"127.0.0.1:{server.tls_port}")]),
        ("Password for", PASSWORD),
        ("out of your inbox? [yes]", "no"),
    ]:
        session.expect_exact(question)
        session.sendline(reply)
    session.expect(pexpect.EOF)
    assert session.wait() == 0
    assert (accounts(config)[0]["host"], accounts(config)[0].get("unsure_folder")) == (host, None)


def test_nothing_is_looked_up_for_a_server_that_is_named(init, user, internet):
    init(user.name)
    assert not internet.names_asked


def test_a_script_is_told_when_no_server_is_found(cli, config, internet):
    assert b"with --host" in cli("--config", config, "init", "me@example.org", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "folder"), [(["--yes"], "Unsure"), (["--yes", "--unsure-folder", ""], None), ([], None)]
)
def test_the_unsure_folder_is_a_proposal(init, config, user, flags, folder):
    said = init(user.name, *flags)
    assert accounts(config)[0].get("unsure_folder") == folder
    assert ("Unsure" in user.folders()) == ("Unsure mail goes to Unsure" in said) == bool(folder)


@pytest.mark.parametrize(
    ("good", "junk", "outlook"),
    [
        (
            3,
            9,
            "until it has seen 20 good messages and 5 spam.\n  Junk holds 9, and your other folders 3.",
        ),
        (30, 2, "5 spam.\n  Junk holds 2."),
        (30, 8, "catching less than half"),
        (30, 40, "catching about half"),
        (100, 100, "catching most"),
    ],
)
def test_it_ends_with_what_to_expect_of_this_mailbox(init, user, good, junk, outlook):
    user.seed(map(ham, range(good)), "Archive")
    user.seed(map(spam, range(junk)), "Junk")
    assert outlook in init(user.name).partition("What to expect")[2]


def test_flags_reach_the_config(init, config, server, user):
    user.seed([], "Receipts")
    user.seed([], "Unwanted")
    flags = ["--user", user.name, "--name", "my/mail", "--port", server.port, "--security", "starttls"]
    flags += ["--password-file", server.password_file, "--junk-folder", "Unwanted", "--sort-into", "receipts", "L/*"]
    init("alias@example.org", *flags, password="")
    [account] = load_config(config).account
    assert (account.name, account.user, account.addresses) == ("my/mail", user.name, ("alias@example.org",))
    assert (account.junk_folder, account.sort_into) == ("Unwanted", ("receipts", "L/*"))
    assert (account.security, account.password_file) == ("starttls", server.password_file)


@pytest.mark.parametrize(
    "before",
    [
        '# Mine.\r\n[[account]]\r\nname = "example"\r\nhost = "127.0.0.1"\r\nuser = "me"\r\n'
        '[account.oauth]\r\nprovider = "google"\r\nclient_id = "id"\r\n\r\n[web]',
        '\ufeffaccount = [{name = "example", host = "127.0.0.1", user = "me", password_file = "p"}]\n[web] # Mine.\n',
    ],
    ids=["tables", "inline"],
)
def test_a_second_account_leaves_the_first_its_model_and_the_file_its_shape(init, config, user, tmp_path, before):
    real = tmp_path / "dotfiles.toml"
    real.write_bytes(before.encode())
    real.chmod(0o640)
    config.parent.mkdir()
    config.symlink_to(real)
    (config.parent / "example-2.password").write_text("of something else")
    init(user.name)
    after = load_config(config)
    assert [after.model_of(account) for account in after.account] == ["default", "example-2"]
    assert after.web
    assert "# Mine." in real.read_text()
    assert (config.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert (config.parent / "example-2.password").read_text() == "of something else"


def test_a_script_can_have_folders_made(init, cli, config, user):
    flags = [
        "--sort-into",
        "Bills",
        "--junk-folder",
        "Unwanted",
        "--newsletters-folder",
        "News",
        "--unsure-folder",
        "Hm",
    ]
    before = set(user.folders())
    assert "add --yes" in init(user.name, *flags, status=2)
    assert set(user.folders()) == before
    init(user.name, *flags, "--yes")
    assert set(user.folders()) - before == {"Bills", "Unwanted", "News", "Hm"}
    cli("--config", config, "check")


def test_a_second_account_that_shares_the_model_junks_from_its_first_day(init, cli, config, server, user):
    user.seed(map(ham, range(30)))
    user.seed(map(spam, range(30)), "Junk")
    init(user.name)
    cli("--config", config, "run", "--once")
    other = server.user()
    init(other.name, "--share-model")
    cli("--config", config, "run", "--once")
    other.seed([spam(1000), ham(1000)], flags=())
    cli("--config", config, "run", "--once")
    assert [other.folder_of(make(1000)) for make in (spam, ham)] == ["Junk", "INBOX"]


def test_an_account_is_not_added_twice(init, config, server, user):
    init(user.name)
    before = config.read_text()
    assert "is set up already" in init(user.name.upper(), status=2)
    assert "same name" in init(server.user().name, "--name", "example", status=2)
    assert config.read_text() == before


@pytest.mark.parametrize(
    ("flags", "password", "status", "complaint"),
    [
        ([], "hunter2", 1, "refused the login"),
        ([], "", 2, "there is no password"),
        (["--port", free_port()], PASSWORD, 1, "cannot reach"),
        (["--host", "localhost"], PASSWORD, 1, "is not trusted"),
        (["--port", 70000], PASSWORD, 2, "65535"),
        (["--sort-into", "Trash"], PASSWORD, 2, "no folder that mail can be sorted into"),
        (["--junk-folder", "Nowhere"], PASSWORD, 2, "no such folder"),
        (["--unsure-folder", "Junk"], PASSWORD, 2, "no folder for good mail"),
        (["--share-model"], PASSWORD, 2, "a config that has an account"),
        (["--client-id", "id"], "", 2, "add --oauth"),
    ],
)
def test_a_failure_writes_nothing(init, config, user, flags, password, status, complaint):
    said = init(user.name, *flags, password=password, status=status)
    assert complaint in said
    assert "hunter2" not in said
    assert not config.parent.exists()


@pytest.mark.parametrize(
    ("servers", "expected"),
    [
        (["mx.example.org"] * 9 + [None], ["mx.example.org"]),
        (["mx1.example.org", "mx2.example.org"] * 3, ["mx1.example.org", "mx2.example.org"]),
        ([f"in{number}.mx.example.org" for number in range(6)], ["*.mx.example.org"]),
        (["mx.example.org", None] * 5, None),
        (["mx.example.org"] * 2, None),
        (["lists.example.net"] * 10, None),
    ],
    ids=["always", "several", "numbered", "sometimes", "too few", "a stranger's"],
)
def test_only_a_server_that_is_seen_to_check_senders_is_trusted_to(init, config, user, servers, expected):
    for number, name in enumerate(servers):
        user.deliver(with_results(ham(number), f"{name}; spf=pass") if name else ham(number))
    init(user.name)
    assert accounts(config)[0].get("authserv_ids") == expected
    assert not any("\\Seen" in flags for _, _, flags in user.contents("INBOX"))


@pytest.mark.parametrize(
    ("address", "host", "advice"),
    [
        ("me@GMail.com", "imap.gmail.com", "app password"),
        ("me@hotmail.co.uk", "outlook.office365.com", "only OAuth2"),
        ("me@firm.onmicrosoft.com", "outlook.office365.com", "only OAuth2"),
        ("me@me.com", "imap.mail.me.com", "app-specific password"),
        ("me@yahoo.de", "imap.mail.yahoo.com", "app password"),
        ("me@aol.com", "imap.aol.com", "app password"),
        ("me@fastmail.fm", "imap.fastmail.com", "app password"),
        ("me@foxmail.com", "imap.qq.com", "authorization code"),
        ("me@163.com", "imap.163.com", "authorization code"),
        ("me@126.com", "imap.126.com", "authorization code"),
    ],
)
def test_known_providers(address, host, advice):
    assert propose_host(address) == host
    assert advice in provider_at(host).advice


def test_a_second_account_with_an_empty_junk_is_not_told_that_nothing_is_junked(init, server, user):
    init(user.name)
    other = server.user()
    other.seed(map(ham, range(30)))
    assert "starts from any spam that your first account has seen" in init(other.name)
