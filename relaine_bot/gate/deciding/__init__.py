"""What only a person can do. Only `slack/` may import it."""
