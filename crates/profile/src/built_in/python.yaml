# CPython's REPL, and IPython.
stage: program
language: python
prompt: '^(>>>|In \[\d+\]:) $'
signs: '^(Python \d+\.\d+\.\d+\S* [(|]|implementation: (cpython|pypy)$)'

overflows: false
cancelKey: "\x03"

errors:
  - 'Traceback \(most recent call last\):?$'
  # These come with no traceback.
  - '^(Syntax|Indentation|Tab)Error: '
