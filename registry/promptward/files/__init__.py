"""Reads the files of a project. Paths end here: operations take only content."""

YAML_SUFFIXES = (".yaml", ".yml", ".json")
TEXT_SUFFIXES = (".md", ".txt", ".j2", ".jinja")


def names_a_file(reference: object) -> bool:
    """Tells a working file from a name, a label or a version."""
    return str(reference).lower().endswith(YAML_SUFFIXES + TEXT_SUFFIXES)
