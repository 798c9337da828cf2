# A backup of sandbox. It writes nothing to DEMI.
environment: sandbox

# A folder or a Blob container, for this environment alone. By default, backups/ in the work folder.
# to: https://ACCOUNT.blob.core.windows.net/demi-text-sandbox
