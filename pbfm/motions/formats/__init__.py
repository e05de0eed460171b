"""One reader per kind of file. Each returns `Recording`s, or raises a `UserError` that gives the cause."""
