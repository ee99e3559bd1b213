"""The built-in action. It plugs into the core as any other would, and the core never imports it."""
