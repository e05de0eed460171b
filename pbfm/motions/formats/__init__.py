"""One reader per kind of file. Each returns `Raw` motions, or raises a `UserError` that gives the cause."""
