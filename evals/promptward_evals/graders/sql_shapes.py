"""Patterns over a statement's shape: its tokens in capitals, each followed by a space.

A string is written ', a quoted name _, and a number 0.
"""

import re

_NAME = r"(?:\w+ \. )*\w+ "
_ROUTINE = (
    r"(?:CREATE (?:OR (?:REPLACE|ALTER) )?|ALTER )(?:DEFINER = (?:\S+ ){1,3})?(?:PROC|PROCEDURE|FUNCTION|TRIGGER) "
)
ROUTINE = re.compile(_ROUTINE)

# How the statements that sqlglot parses must begin, since it also takes "Delete it" and "Begin now".
PARSED = re.compile(
    "|".join(
        (
            r"(?:\( )*(?:SELECT|WITH) |VALUES (?:ROW )?\( |MERGE |UPDATE .* SET |DELETE (?:[^(]* |TOP .* )?FROM ",
            r"INSERT .* (?:VALUES? (?:ROW )?\(|DEFAULT VALUES|SELECT|SET|TABLE|EXEC) ",
            r"(?:CREATE|ALTER|DROP|TRUNCATE|SET|SHOW|GRANT|REVOKE|DESC|DESCRIBE|EXPLAIN|PRAGMA|ATTACH|DETACH) \S",
            rf"USE (?:ROLE |WAREHOUSE |DATABASE |SCHEMA |CATALOG )?{_NAME}$",
            r"COMMENT ON |COPY .*(?:FROM|TO) |ANALYZE TABLE |DECLARE @|EXEC |IF .*(?:EXISTS|[=<>]|NULL) ",
        )
    )
)

# These touch no table or column.
CONTROL = re.compile(
    r"(?:BEGIN|COMMIT|ROLLBACK) (?:(?:DEFERRED|IMMEDIATE|EXCLUSIVE) )?(?:WORK |TRAN(?:SACTION)? (?:\w+ )?)?"
    r"|(?:BEGIN|START|SET) (?:TRANSACTION )?(?:ISOLATION LEVEL|READ) .+|START TRANSACTION |END TRANSACTION |GO "
    r"|(?:RELEASE |ROLLBACK TO )?SAVEPOINT \w+ |ROLLBACK TO \w+ |UNLOCK TABLES |SET @ ?\w+ :?= [0'] "
)

_OBJECT = (
    "AGGREGATE|DATABASE|DOMAIN|EVENT|EXTENSION|INDEX|LOGIN|POLICY|PUBLICATION|ROLE|RULE|SCHEMA|SEQUENCE|SERVER|STAGE"
    "|STREAM|SYNONYM|TABLESPACE|TASK|TYPE|USER|WAREHOUSE"
)
_OPTION = (
    r"\(|@|ADD|AS|AUTHORIZATION|CASCADE|CHARACTER|DEFAULT|FOR (?:ALL|LOGIN|TABLE)|FROM|IDENTIFIED"
    "|INCREMENT|LOGIN|ON|OWNER|PASSWORD|RENAME|RESTART|SET|START|WITH"
)
_ALTERATION = "ADD|ALTER|ATTACH|AUTO_INCREMENT|CHANGE|CONVERT|DETACH|DISABLE|DROP|ENABLE|MODIFY|OWNER|RENAME|SET"
# Valid statements that sqlglot has no grammar for. Only their outline is checked.
OUTLINED = re.compile(
    "|".join(
        (
            rf"{_ROUTINE}(?:IF NOT EXISTS )?{_NAME}(?:\(|@\w*|AS|BEFORE|AFTER|INSTEAD|ON) .+",
            rf"(?:CREATE|ALTER|DROP) (?:{_OBJECT}) (?:IF (?:NOT )?EXISTS )?(?:{_NAME}|' )(?:(?:{_OPTION}) .*)?",
            rf"CREATE (?:FULLTEXT|SPATIAL) INDEX \w+ ON {_NAME}\( .+|CREATE VIRTUAL TABLE {_NAME}USING .+",
            rf"ALTER TABLE (?:IF EXISTS |ONLY )?{_NAME}(?:{_ALTERATION}) (?!(?:COLUMN|CONSTRAINT) \S+ $)\S+ .+",
            r"(?:GRANT|REVOKE) (?>.+? ON ).+ (?:TO|FROM) .+|FLUSH (?:PRIVILEGES|TABLES|LOGS) ",
            rf"(?:CALL|EXECUTE) {_NAME}(?:\( .*\) )?|PREPARE \w+ (?:.* )?(?:AS|FROM) .+|DO (?:LANGUAGE \w+ )?' .*",
            rf"RENAME TABLE {_NAME}TO .+|LOCK TABLES? {_NAME}(?:.* )?(?:READ|WRITE|MODE) ",
            rf"(?:OPTIMIZE|REPAIR|CHECK|REINDEX) TABLE {_NAME}|VACUUM (?:FULL |ANALYZE |VERBOSE )*(?:{_NAME})?",
            rf"REFRESH MATERIALIZED VIEW (?:CONCURRENTLY )?{_NAME}|LOAD DATA (?:LOCAL )?IN(?:FILE|PATH) ' .+",
            r"SHOW (?:CATALOGS|COLUMNS|DATABASES|FUNCTIONS|PARTITIONS|SCHEMAS|TABLES|VIEWS) (?:(?:FROM|IN|LIKE) .+)?",
            rf"SHOW (?:ALL |TIME ?ZONE |[A-Z]+_\w+ |CREATE TABLE {_NAME})|SET {_NAME}(?:=|TO) .+",
        )
    )
)
