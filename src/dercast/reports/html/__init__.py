"""Results as self-contained HTML pages, with a module for each kind of result."""
