# A dry recover on prod.
environment: prod
live: false

# What the backup's `to` was given, or a dump's file. Without it, the text comes from the chunks index.
# from_: backups
