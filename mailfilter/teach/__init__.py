"""Teaching: the one door that every lesson takes, and the audit behind it."""
