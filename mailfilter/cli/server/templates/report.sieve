# Runs when a user puts mail into Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];
if allof (environment :is "imap.mailbox" [{% for name in junk %}"{{ prefix }}{{ name }}"{{ "" if loop.last else ", " }}{% endfor %}],
          environment :matches "imap.user" "*") {
  pipe :copy "mailfilter-drag" ["${1}", "Junk", "junk"];
}
