# A dry patch of prod. Its report ends with the command that applies it.
environment: prod
live: false

# The rule file. It is required, here or on the command line.
# rule: examples/trim_sectors.py
