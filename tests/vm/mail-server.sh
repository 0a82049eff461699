# Makes the guest an ordinary server: virtual users, Postfix, Dovecot, and rspamd with its usual Sieve scripts.
# It runs inside the guest's tree, where it overwrites the system's settings.
[ -d /srv/wheels ] || { echo "This is for the guest alone." >&2; exit 1; }

echo mx >/etc/hostname
echo '127.0.0.1 localhost mx mx.example.org' >/etc/hosts
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
useradd --create-home --shell /bin/sh admin
echo 'admin ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
useradd --create-home --shell /bin/sh eve
useradd --uid 5000 --create-home --home-dir /var/vmail --skel /var/empty vmail 2>/dev/null
chown -R admin: /srv/mailfilter /srv/0.2.0

cat >/etc/postfix/main.cf <<'END'
compatibility_level = 3.6
myhostname = mx.example.org
inet_interfaces = loopback-only
inet_protocols = ipv4
mydestination =
alias_maps =
alias_database =
default_transport = discard:
smtpd_peername_lookup = no
virtual_mailbox_domains = example.org
virtual_transport = lmtp:unix:private/dovecot-lmtp
smtpd_milters = inet:127.0.0.1:11332
milter_default_action = tempfail
milter_connect_timeout = 600s
milter_command_timeout = 600s
smtpd_sasl_type = dovecot
smtpd_sasl_path = private/auth
smtpd_authorized_xclient_hosts = 127.0.0.1
queue_run_delay = 10s
minimal_backoff_time = 10s
maximal_backoff_time = 10s
END
touch -d @0 /etc/postfix/main.cf
install -d -o postfix -m 700 /var/spool/postfix/private  # Dovecot may start first.
postconf -M 'submission/inet = submission inet n - y - - smtpd -o smtpd_sasl_auth_enable=yes'

for name in ann bob cat; do echo "$name@example.org:{PLAIN}secret:5000:5000::/var/vmail/example.org/$name"; done >/etc/dovecot/users
sed -i 's/^!include auth-system/#&/' /etc/dovecot/conf.d/10-auth.conf
mkdir /etc/dovecot/rspamd
echo 'require ["fileinto", "mailbox"]; if header :is "X-Spam" "Yes" { fileinto :create "Junk"; }' >/etc/dovecot/rspamd/junk.sieve
echo 'require ["vnd.dovecot.pipe", "copy"]; pipe :copy "learn-spam";' >/etc/dovecot/rspamd/report.sieve
printf '#!/bin/sh\ncat >>/var/vmail/told-rspamd\n' >/etc/dovecot/rspamd/learn-spam
chmod +x /etc/dovecot/rspamd/learn-spam
cat >/etc/dovecot/conf.d/91-site.conf <<'END'
listen = 127.0.0.1
ssl = no
service lmtp {
  unix_listener /var/spool/postfix/private/dovecot-lmtp {
    user = postfix
  }
}
service auth {
  unix_listener /var/spool/postfix/private/auth {
    user = postfix
  }
}
namespace inbox {
  mailbox Junk {
    auto = subscribe
  }
}
END
if dovecot --version | grep -q '^2\.3'; then cat; fi >>/etc/dovecot/conf.d/91-site.conf <<'END'
mail_location = maildir:~/Maildir
passdb {
  driver = passwd-file
  args = /etc/dovecot/users
}
userdb {
  driver = passwd-file
  args = /etc/dovecot/users
}
protocol lmtp {
  mail_plugins = $mail_plugins sieve
}
protocol imap {
  mail_plugins = $mail_plugins imap_sieve
}
plugin {
  sieve_before = /etc/dovecot/rspamd/junk.sieve
  sieve_plugins = sieve_imapsieve sieve_extprograms
  sieve_global_extensions = +vnd.dovecot.pipe
  sieve_pipe_bin_dir = /etc/dovecot/rspamd
  sieve_pipe_exec_timeout = 600s
  imapsieve_mailbox1_name = Junk
  imapsieve_mailbox1_causes = COPY
  imapsieve_mailbox1_before = /etc/dovecot/rspamd/report.sieve
  imapsieve_mailbox2_name = *
  imapsieve_mailbox2_from = Junk
  imapsieve_mailbox2_causes = COPY
  imapsieve_mailbox2_before = /etc/dovecot/rspamd/report.sieve
}
END
if dovecot --version | grep -q '^2\.4'; then cat; fi >>/etc/dovecot/conf.d/91-site.conf <<'END'
mail_driver = maildir
mail_path = ~/Maildir
mail_inbox_path = ~/Maildir
passdb passwd-file {
  passwd_file_path = /etc/dovecot/users
}
userdb passwd-file {
  passwd_file_path = /etc/dovecot/users
}
protocol lmtp {
  auth_username_format = %{user | lower}
  mail_plugins {
    sieve = yes
  }
}
protocol imap {
  mail_plugins {
    imap_sieve = yes
  }
}
sieve_plugins {
  sieve_imapsieve = yes
  sieve_extprograms = yes
}
sieve_global_extensions {
  vnd.dovecot.pipe = yes
}
sieve_pipe_bin_dir = /etc/dovecot/rspamd
sieve_pipe_exec_timeout = 600s
sieve_script rspamd {
  type = before
  path = /etc/dovecot/rspamd/junk.sieve
}
mailbox Junk {
  sieve_script rspamd-report {
    type = before
    cause = copy
    path = /etc/dovecot/rspamd/report.sieve
  }
}
END
sievec -c /etc/dovecot/dovecot.conf /etc/dovecot/rspamd

# rspamd's own rules need DNS, and minutes of emulation to compile. It gets one that tests can aim at.
mkdir -p /etc/rspamd/local.d /etc/rspamd/no-modules
printf 'filters = "";\ndisable_hyperscan = true;\nurl_tld = "/etc/rspamd/suffixes";\n' >/etc/rspamd/local.d/options.inc
echo org >/etc/rspamd/suffixes
echo 'languages_enable = ["en"];' >/etc/rspamd/local.d/lang_detection.inc
echo 'modules { path = "/etc/rspamd/no-modules"; }' >/etc/rspamd/rspamd.conf.override
echo 'lua = "/etc/rspamd/one-rule.lua";' >>/etc/rspamd/rspamd.conf.override
cat >/etc/rspamd/one-rule.lua <<'END'
rspamd_config.JACKPOT = {
  score = 8,
  callback = function(task) return (task:get_subject() or ""):find("Jackpot") ~= nil end,
}
END
echo 'enabled = false;' >/etc/rspamd/local.d/worker-controller.inc
echo 'count = 1; task_timeout = 300s;' >/etc/rspamd/local.d/worker-normal.inc

cat >/etc/systemd/system/agent.service <<'END'
[Unit]
Wants=dev-virtio\x2dports-agent.device
After=dev-virtio\x2dports-agent.device postfix.service postfix@-.service dovecot.service rspamd.service

[Service]
ExecStart=/usr/bin/python3 -I /srv/mailfilter/tests/vm/agent.py
Environment=LANG=C.UTF-8

[Install]
WantedBy=multi-user.target
END
mkdir -p /etc/systemd/system.conf.d
printf '[Manager]\nDefaultTimeoutStartSec=900\nDefaultDeviceTimeoutSec=900\n' >/etc/systemd/system.conf.d/slow.conf
systemctl --quiet enable agent postfix dovecot rspamd
systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
    serial-getty@.service getty@.service
