"""What another rulebook would have made of past proposals. It only reads."""
