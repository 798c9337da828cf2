"""The pure rules: ACLs, merges, moves, approval and chunk stamps. Nothing here does I/O."""
