"""Versions and labels that come from another tool."""

from promptward.store.operation import Role, Session, operation


@operation(Role.ADMIN, creates=True)
def import_prompt(session: Session, name: str) -> None:
    raise NotImplementedError
