"""Opens connections from URLs, and keeps their passwords out of every message."""

import importlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from treerules.common.errors import TreerulesError

SCHEMES = {
    **dict.fromkeys(("postgres", "postgresql"), "postgres"),
    **dict.fromkeys(("mysql", "mariadb"), "mysql"),
    "trino": "trino",
}
SECONDS_TO_CONNECT, MAX_MESSAGE = 15, 600


class EngineError(TreerulesError):
    """An engine could not be reached, or refused the code."""


def driver(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise EngineError(f"this engine needs a driver: pip install '{package}'") from None


@contextmanager
def translated(engine: str, url: str = "") -> Iterator[None]:
    """Turns a driver's error into ours. The first is not kept, as it may quote the URL."""
    try:
        yield
        return
    except (TreerulesError, MemoryError):
        raise
    except Exception as error:  # Each driver has its own family of errors.
        # DuckDB and SQLite report Ctrl-C as errors of their own.
        is_caused = isinstance(error.__cause__ or error.__context__, KeyboardInterrupt)
        if is_caused or str(error) in ("Query interrupted", "interrupted"):
            raise KeyboardInterrupt from None
        message = without_password(str(error).strip() or repr(error), url)[:MAX_MESSAGE]
    try:
        raise EngineError(f"{engine}: {message}")
    except EngineError as ours:
        ours.__context__ = None
        raise


def without_password(message: str, url: str) -> str:
    secrets = re.findall(r"(?<=://)[^:/]*:(.*)@|password=([^&]*)", url)
    for secret in filter(None, (part for found in secrets for part in found)):
        # A driver may quote a malformed URL whole, or the pieces that it took it for.
        for piece in (secret, unquote(secret), *re.split("[@/?#:]", secret)):
            message = message.replace(piece, "***") if piece else message
    return message


def require_escaped(url: str) -> None:
    """A driver would take part of such a password for the host, and send it there."""
    login, has_login, _ = url.partition("://")[2].rpartition("@")
    if has_login and re.match(r"[^:/?]*:", login) and re.search("[@/#]", login):
        raise EngineError("in a URL's password or options, write @ as %40, / as %2F and # as %23")


def shown_url(url: str) -> str:
    """Just the scheme and the database, and the host where nothing else could be taken for it."""
    scheme, _, rest = url.partition("://")
    place = re.split("[?#]", rest.rpartition("@")[2])[0] if "password=" not in rest else ""
    is_plain = re.fullmatch(r"[-\w.]*(:\d+)?(/[-\w./]*)?", place)
    return f"{scheme}://{place if is_plain else ''}"


def connect_postgres(url: str) -> Any:
    """Without a password in the URL, libpq looks at PGPASSWORD and ~/.pgpass."""
    psycopg = driver("psycopg", "psycopg[binary]")
    return psycopg.connect(url, connect_timeout=SECONDS_TO_CONNECT, client_encoding="utf8")


def connect_mysql(url: str) -> Any:
    parts = urlsplit(url)
    password = (
        os.environ.get("MYSQL_PWD", "") if parts.password is None else unquote(parts.password)
    )
    return driver("pymysql", "pymysql[rsa]").connect(
        host=parts.hostname,
        port=parts.port or 3306,
        user=unquote(parts.username or ""),
        # The driver would encode text as Latin-1.
        password=password.encode(),
        database=unquote(parts.path.lstrip("/")) or None,
        charset="utf8mb4",
        connect_timeout=SECONDS_TO_CONNECT,
        **{name: own for name, own in parse_qsl(parts.query) if name in ("unix_socket", "ssl_ca")},
    )


def connect_trino(url: str) -> Any:
    """With a password, from the URL or from TRINO_PASSWORD, it uses HTTPS."""
    parts, trino = urlsplit(url), driver("trino", "trino")
    user = unquote(parts.username or "treerules")
    password = unquote(parts.password or "") or os.environ.get("TRINO_PASSWORD")
    return trino.dbapi.connect(
        host=parts.hostname,
        port=parts.port or (443 if password else 8080),
        user=user,
        http_scheme="https" if password else "http",
        auth=trino.auth.BasicAuthentication(user, password) if password else None,
        timezone=dict(parse_qsl(parts.query)).get("timezone", "UTC"),
    )
