# Runs when a user moves mail out of Junk. mailfilter decides what that teaches.
require ["copy", "environment", "imap4flags", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];
if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "folder" "${1}"; }
if specialuse_exists "${folder}" "\\Junk" { set "use" "junk"; }
elsif specialuse_exists "${folder}" "\\Trash" { set "use" "trash"; }
elsif specialuse_exists "${folder}" "\\Archive" { set "use" "archive"; }
elsif allof (hasflag "\\Seen", specialuse_exists "\\Trash") { set "use" "read-and-not-trash"; }
pipe :copy "mailfilter-drag" ["${user}", "${folder}", "${use}"];
