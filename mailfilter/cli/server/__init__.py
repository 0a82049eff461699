"""Setting mailfilter up on a Postfix and Dovecot server, and trying the result."""
