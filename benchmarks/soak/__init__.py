"""Mixed approval cycles against real `relaine serve` processes, while all around them fails."""
