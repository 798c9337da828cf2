# A dry patch of sandbox. Its report ends with the command that applies it.
environment: sandbox
live: false

# The rule file. It is required, here or on the command line.
# rule: examples/trim_sectors.py
