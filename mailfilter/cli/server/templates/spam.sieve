# Runs before a user's own script, so that spam is neither forwarded nor answered.
require ["envelope", "fileinto", "mailbox", "variables", "vnd.dovecot.pipe"];
if allof (exists "X-Mailfilter-Check", envelope :is "from" "", envelope :matches "to" "*") {
  # The test message of `mailfilter check` goes back to it, in place of the user.
  pipe "mailfilter-drag" ["${1}", "", ""];
} elsif allof (header :is "X-Spam-Flag" "YES", not exists "X-Mailfilter-Shadow") {
  fileinto :create "{{ prefix }}{{ junk[0] }}";
}
