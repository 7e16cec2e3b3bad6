"""Logs as JSON, one object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    """Adds whatever is passed as `extra={"fields": {...}}` to the line."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    for name in ("palmid", "uvicorn"):
        logging.getLogger(name).setLevel(level.upper())
    # The pool prints a traceback for tidying up a lost connection. The loss is logged where it matters.
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)
