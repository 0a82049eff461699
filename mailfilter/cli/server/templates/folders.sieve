# Runs after a user's own script, for the mail that it has left in the inbox.
require ["fileinto", "mailbox", "variables"];
if allof (not exists "X-Mailfilter-Shadow", header :matches "X-Mailfilter-Folder" "*") {
  if mailboxexists "${1}" { fileinto "${1}"; }
}
