"""Assertions that an output is, or holds, SQL that keeps to the allowed tables and columns."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from promptward.errors import InvalidField
from promptward_evals.graders.expectation import Expectation, quoted
from promptward_evals.graders.output_text import SPACES, bounded, limit
from promptward_evals.graders.patterns import search_for
lazy from promptward_evals.graders.sql_access import columns_used, tables_used
lazy from promptward_evals.graders.sql_syntax import DIALECTS, NotSql, opens_like_sql, parse

_MAX_SQL_CHARACTERS = 30_000
_FENCE = re.compile(r"[ \t]{0,3}(`{3,}|~{3,})(.*)")


def _allowed(settings: dict[str, Any], key: str) -> list[Callable[[str], bool]]:
    patterns = settings.get(key) or []
    if not isinstance(patterns, list) or not all(isinstance(pattern, str) for pattern in patterns):
        raise InvalidField(f"should give {key} as a list of patterns, such as [select::null::name]", ("value",))
    if key == "allowedColumns":
        # A column that is allowed with its table's name is allowed without it too.
        patterns = patterns + [re.sub("::.*::", "::null::", pattern) for pattern in patterns]
    try:
        return [search_for(f"^(?i:{pattern})$") for pattern in patterns]
    except InvalidField as error:
        raise InvalidField(f"has an invalid pattern in {key}: it {error.problem}", ("value",)) from error


def _checker(value: Any) -> tuple[str, Callable[[str], bool | str]]:
    settings = value or {}
    if not isinstance(settings, dict) or settings.keys() - {"databaseType", "allowedTables", "allowedColumns"}:
        raise InvalidField("should be a mapping with databaseType, allowedTables or allowedColumns", ("value",))
    database = str(settings.get("databaseType") or "MySQL")
    if database.lower() not in DIALECTS:
        raise InvalidField(f"has an unknown databaseType; use one of {', '.join(sorted(DIALECTS))}", ("value",))
    rules = [(tables_used, _allowed(settings, "allowedTables")), (columns_used, _allowed(settings, "allowedColumns"))]

    def check(sql: str) -> bool | str:
        try:
            statements = parse(sql.strip(SPACES), database.lower())
            forbidden = {
                use
                for used, patterns in rules
                if patterns
                for statement in statements
                for use in used(statement)
                if not any(matches(use) for matches in patterns)
            }
        except NotSql as error:
            return str(error)
        return not forbidden or f"it may not use {quoted(sorted(forbidden), 200)}"

    return f"valid SQL for {database}", check


def _any_passes(check: Callable[[str], bool | str], candidates: list[str]) -> bool | str:
    # Long prose gets a verdict, since only what might be SQL costs time.
    candidates = list(filter(opens_like_sql, candidates))
    limit(sum(map(len, candidates)), _MAX_SQL_CHARACTERS, "characters of SQL")
    result: bool | str = False
    for candidate in candidates:
        if (result := check(candidate)) is True:
            break
    return result


def is_sql(value: Any) -> Expectation:
    what, check = _checker(value)
    return Expectation(f"be {what}", lambda output: _any_passes(check, [bounded(output)]))


def _sql_blocks(markdown: str) -> Iterator[str]:
    opening, body = None, list[str]()
    for line in re.split(r"\r\n?|\n", markdown):
        fence = _FENCE.match(line)
        if opening is None:
            opening, body = fence, []
        elif fence and fence[1].startswith(opening[1]) and not fence[2].strip():
            if opening[2].strip().lower() in ("", "sql"):
                yield "\n".join(body)
            opening = None
        else:
            body.append(line)


def contains_sql(value: Any) -> Expectation:
    what, check = _checker(value)
    return Expectation(
        f"contain {what}", lambda output: _any_passes(check, list(_sql_blocks(bounded(output))) or [output])
    )
