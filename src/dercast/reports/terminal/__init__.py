"""Results as plain text, with a module for each kind of result."""
