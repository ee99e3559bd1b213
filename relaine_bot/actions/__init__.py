"""What can be done once a person has approved it."""
