"""Relaine: a model proposes, a person decides, exactly that runs once, and anyone can prove it."""
