# A dry patch of test. Its report ends with the command that applies it.
environment: test
live: false

# The rule file. It is required, here or on the command line.
# rule: examples/trim_sectors.py
