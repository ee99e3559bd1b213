"""From an approval to a receipt, and what happens when time runs out."""
