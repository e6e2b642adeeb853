"""Results in a REPL or a notebook: `repr`, DataFrames, static HTML and Matplotlib plots."""
