"""Learning from the users' Maildirs on this machine. We only ever read them."""
