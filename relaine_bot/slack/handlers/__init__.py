"""What is done about each thing that a person does in Slack. `listeners.py` chooses among them."""
