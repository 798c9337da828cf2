from pathlib import Path


def rule(container, body, where="", above=""):
    """Write a rule whose `change` has this one line, which is line 5 of the file unless something is `above`."""
    path = Path("rule.py")
    header = f"from ops.jobs.patch import REMOVE\n{above}container = {container!r}\nwhere = {where!r}"
    path.write_text(f"{header}\ndef change(row):\n    {body}\n")
    return path


def only(id):
    return f"c.id = '{id}'"
