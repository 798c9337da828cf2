# A dry takedown in test. Its report shows what the public can read now, and ends with the command that hides it.
environment: test
live: false

# Both are required, here or on the command line.
# ids: "207"
# reason: Personal information, ticket 1234
