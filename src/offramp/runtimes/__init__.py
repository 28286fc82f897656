"""One module a runtime: how it compiles a stage at a precision, and what a board needs for it."""
