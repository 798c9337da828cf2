# A dry takedown in dev. Its report shows what the public can read now, and ends with the command that hides it.
environment: dev
live: false

# Both are required, here or on the command line.
# ids: "207"
# reason: Personal information, ticket 1234
