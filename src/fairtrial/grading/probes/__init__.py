"""Programs that go into the grading sandbox and report from inside each test runner.

They run on the environment's own Python, from 3.8, and Node, from 20. Each run of a runner writes one file of JSON
lines into the folder `reports` beside them. A line has one of these as its `event`:

    begin    a runner has started. With `file`, it runs only that file
    plan     the `names` that it is about to run
    deselected  the `files` with tests that the command or the settings pass over
    imported  the test of that `name` is `declared_in` another file than its own. A result may say so too
    result   a test's `name`, `status` and `message`. A skip may list the files that it was `raised_in`
    broken   a `file` could not be loaded, with the `message`
    problem  a `message` of something that went wrong outside any test
    mistake  a `message` that blames the command or the tests, if the untouched environment gives it too
    stuck    the `files` on the stack of a run that has made no progress for long
    end      the runner came to its own end
    notes    this file is no runner's, and holds only `stuck` and `example`
    example  doctest ran the examples of that `name`, with that `status`

A failure or a broken file has an `own_line` if its error is no assertion, and arose in the test's file alone.

A name is the test's file, its groups and its own name, joined by `::`.
"""
