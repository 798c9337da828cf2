"""Hides an optional parser of IRIs from jsonschema, which would take over a second to import it in every process."""

raise ImportError("No notebook has an IRI.")
