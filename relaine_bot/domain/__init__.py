"""Types and rules that need no database, network or clock."""
