"""Time every route, through the library, and every command, on a large gallery with a long audit log.

    python -m benchmarks.routes [--palms 1000000] [--entries 10000000] [--encrypted] [--whole]

All palms are generated. A million take 14 GB of disk, or 8 GB with `--shots 1`, and ten million entries 3 GB.
`--whole` adds what reads or writes all of it, and needs three times that.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

import psutil
from rich.console import Console
from sqlalchemy import func, select, text

import palmid
from benchmarks.__main__ import KEY, NEVER
from benchmarks.filler import SHOTS, whole
from benchmarks.galleries import fill, in_bulk
from benchmarks.measures import show, yardstick
from benchmarks.palms import UNFILLED, generated_shots
from palmid.runtime.audit_writer import AuditWriter
from palmid.runtime.retention import ENTRY_BATCH, Retention
from palmid.runtime.setup import open_database
from palmid.settings import Settings, sqlite_url
from palmid.storage import tables
from tests.live import PALMID, Server, environment, serve

Work = Iterator[tuple[str, Callable[[], object]]]

DAYS = 60  # That the log spans.
ENOUGH_SECONDS, MOST_RUNS = 1, 20  # Of each piece of work.
SAMPLED = 20_000  # Rows of a long stream.

# Every 1,000th entry is an enrolment, every 10th a stranger, and each subject has about as many as any other.
ENTRIES = """
    INSERT INTO audit (at, kept_from, actor, action, subject_id, outcome, request_id)
    WITH RECURSIVE numbers(n) AS (
        SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :entries
    )
    SELECT {at}, {at}, 'door-' || n % 40,
        CASE WHEN n % 1000 = 1 THEN 'enroll' ELSE 'identify' END,
        CASE WHEN n % 10 > 0 THEN 'generated-' || substr(CAST(100000000 + n * 7919 % :palms AS TEXT), 2) END,
        CASE WHEN n % 1000 = 1 THEN 'ok' WHEN n % 10 > 0 THEN 'match' ELSE 'no_match' END,
        CAST(1000000000000000 + n * 104729 AS TEXT)
    FROM numbers
"""
TIMES = {
    "sqlite": "datetime(:start + n * :step, 'unixepoch') || '.000000'",
    "postgresql": "to_timestamp(:start + n * :step)",
}
# Half of the subjects are in one group, and the last ten in another.
MEMBERS = """
    INSERT INTO memberships (subject_id, name)
    SELECT subject_id, CASE WHEN id > :palms - 10 THEN 'few' ELSE 'half' END
    FROM palms WHERE id % 2 = 0 OR id > :palms - 10
"""


def fill_log(settings: Settings, palms: int, entries: int) -> None:
    with in_bulk(settings) as connection:
        if connection.scalar(select(func.count()).select_from(tables.memberships)):
            return
        span = timedelta(days=DAYS).total_seconds()
        sizes = {"palms": palms, "entries": entries, "start": time.time() - span, "step": span / entries}
        for index in tables.audit.indexes:
            index.drop(connection)
        connection.execute(text(ENTRIES.format(at=TIMES[connection.dialect.name])), sizes)
        for index in tables.audit.indexes:
            index.create(connection)
        connection.execute(text(MEMBERS), sizes)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # As its autovacuum soon would.
        connection.commit()


class Site:
    """The work to time. It leaves as many subjects as it found."""

    def __init__(self, server: Server, folder: Path, settings: dict[str, object]) -> None:
        self.server, self.folder, self.settings = server, folder, settings
        self.admin = palmid.connect(server.url, server.key)
        self.shots = generated_shots(UNFILLED, 3)
        for number, shot in enumerate(self.shots):
            (folder / f"{number}.png").write_bytes(shot)

    def get(self, path: str, key: str | None = None, **parameters: object) -> Callable[[], object]:
        """One page of 50, where the library would ask for 1,000."""
        headers = {"Authorization": f"Bearer {key or self.server.key}"}
        return lambda: self.server.client.get(path, params=parameters, headers=headers).raise_for_status()

    def command(self, *words: str) -> Callable[[], object]:
        variables = environment(**self.settings, url=self.server.url, key=self.server.key)

        def run() -> None:
            done = subprocess.run([*PALMID, *words], env=variables, cwd=self.folder, capture_output=True)
            assert done.returncode == 0, done.stderr

        return run

    def palms(self) -> Work:
        admin, shots = self.admin, self.shots
        strangers = [generated_shots(UNFILLED + 1 + number, 2) for number in range(MOST_RUNS)]
        added, names = [], count()
        yield "train, and wait", admin.train
        yield "identify", lambda: admin.identify(shots[2])
        yield "identify, a stranger", lambda: admin.identify(strangers[0][0])
        yield "verify", lambda: admin.verify("known", shots[2])
        yield "compare", lambda: admin.compare(shots[0], shots[1])
        yield "inspect", lambda: admin.inspect(shots[0])
        waiting = iter(strangers)
        yield "enrol two images", lambda: added.append(admin.enroll(f"new-{next(names)}", next(waiting)))
        for images in waiting:
            added.append(admin.enroll(f"new-{next(names)}", images, force=True))
        ones, all_of = iter(added), iter(added)
        yield (
            "delete a sample",
            lambda: admin.delete_sample((one := next(ones)).subject_id, one.sample_ids[0]),
        )
        yield "delete a subject", lambda: admin.delete_subject(next(all_of).subject_id)
        for one in all_of:
            admin.delete_subject(one.subject_id)
        yield "duplicates, for one subject", self.get("/duplicates", cursor="h")  # Only "known" comes later.

    def subjects(self) -> Work:
        admin, someone = self.admin, "generated-00000123"
        half, few = (self.server.new_key("admin", groups=[name])["key"] for name in ("half", "few"))
        yield "subjects, a page", self.get("/subjects", cursor=someone)
        yield "subjects, a page, in a group of half", self.get("/subjects", half)
        yield "subjects, a page, in a group of ten", self.get("/subjects", few)
        yield "subjects by part of an id", self.get("/subjects", query="d-0000012")
        yield "subjects by a value of metadata", self.get("/subjects", query="PERSON 0000123")
        yield "subjects by what all hold", self.get("/subjects", query="example")
        yield "subjects by a value, in a group of half", self.get("/subjects", half, query="PERSON 0000123")
        yield f"{SAMPLED:,} subjects", lambda: list(islice(admin.subjects(), SAMPLED))
        yield "a subject, with last_seen", lambda: admin.subject(someone)
        sample_id = admin.subject(someone).sample_ids[0]
        yield "a sample's image", lambda: admin.sample_image(someone, sample_id)
        yield "change metadata", lambda: admin.update_subject("known", metadata={"at": time.time()})
        yield "suspend", lambda: admin.update_subject(someone, suspended=not admin.subject(someone).suspended)
        moves = (someone, "renamed"), ("renamed", someone)
        yield "rename, and back", lambda: [admin.update_subject(old, subject_id=new) for old, new in moves]
        yield "export a subject", lambda: admin.export(self.folder / "one.zip", subject_id=someone)
        yield "import them again", lambda: admin.import_archive(self.folder / "one.zip")

        month_ago = datetime.now(UTC) - timedelta(days=DAYS / 2)
        day = {"since": month_ago.date().isoformat(), "until": month_ago.date().isoformat()}
        yield "audit, a page", self.get("/audit")
        yield "audit by time", self.get("/audit", **day)
        yield "audit by subject", self.get("/audit", subject_id=someone)
        yield (
            "audit by subject, key and action",
            self.get("/audit", subject_id=someone, actor="door-7", action="identify"),
        )
        yield "audit by a rare outcome", self.get("/audit", outcome="palm_full")
        yield "audit, in a group of half", self.get("/audit", half)
        yield "audit by a text that none has, in one day", self.get("/audit", query="zebra", **day)
        yield "audit by a text that none has, to the end", lambda: list(admin.audit(query="zebra"))
        yield "audit by a subject, as CSV", lambda: list(admin.audit_csv(subject_id=someone))
        yield "audit of one day, as CSV", lambda: sum(map(len, admin.audit_csv(**day)))
        yield "events, 1,000", admin.events
        yield "events, to the end, in a group of ten", self.get("/events", few, limit=1000)

    def small_routes(self) -> Work:
        admin, job = self.admin, next(self.admin.jobs())
        yield "model", admin.model
        yield "jobs, and a job", lambda: (list(admin.jobs()), admin.job(job.id))
        yield "whoami", admin.whoami
        yield "keys", lambda: list(admin.keys())
        yield "create and revoke a key", lambda: admin.revoke_key(self.server.new_key("identify")["id"])
        for path in ("/health/live", "/health/ready", "/metrics", "/openapi.json", "/"):
            yield path, self.get(path)

    def commands(self) -> Work:
        for line in (
            "--version",
            "enroll known 0.png",
            "identify 2.png",
            "verify known 2.png",
            "subjects show known",
            "subjects list 0000123",
            "subjects update known --resume",
            "keys list",
            "audit",
            "export one.zip --subject known",
            "import one.zip",
            "compare 0.png 1.png",
            "inspect 0.png",
        ):
            yield f"palmid {line}", self.command(*line.split())

    def in_process(self) -> Work:
        def search() -> None:
            with palmid.open(**self.settings, train=False) as gallery:
                assert gallery.identify(self.shots[2])

        yield "palmid.open, and a search", search
        settings = Settings(**self.settings, audit_retention_days=DAYS / 2)
        with closing(open_database(settings)) as database:
            retention = Retention(database, AuditWriter(database), settings)
            yield f"retention of {ENTRY_BATCH:,} entries", lambda: retention._expire(datetime.now(UTC))

    def whole(self) -> Work:
        for line in ("subjects list", "export all.zip", "backup all.db", "restore all.db --yes"):
            yield f"palmid {line}", self.command(*line.split())


def cpu_seconds() -> float:
    """Of this process and all that it has started."""
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """The median time by the clock, and the mean CPU time of client and server together."""
    seconds, used = [], cpu_seconds()
    while sum(seconds) < ENOUGH_SECONDS and len(seconds) < MOST_RUNS:
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), (cpu_seconds() - used) / len(seconds)


def main(arguments: argparse.Namespace, folder: Path) -> None:
    file = Path(arguments.keep or folder, f"routes-{arguments.palms}{'-encrypted' * arguments.encrypted}.db")
    settings = {"database_url": arguments.database_url or sqlite_url(file.absolute()), "data_dir": folder}
    settings |= {"encryption_key": KEY} if arguments.encrypted else {}
    fill(Settings(**settings), {"known": whole(UNFILLED)}, arguments.palms, arguments.shots)
    fill_log(Settings(**settings), arguments.palms, arguments.entries)
    columns: dict[str, dict[str, str]] = {"ms": {}, "CPU ms": {}}

    def note(name: str, *seconds: float) -> None:
        for column, value in zip(columns.values(), seconds, strict=True):
            column[name] = f"{1e3 * value:,.{int(value < 0.1)}f}"
        Console(stderr=True).print(name, *(column[name] for column in columns.values()), style="dim")

    note("yardstick", *[yardstick()] * 2)
    start, used = time.perf_counter(), cpu_seconds()
    with serve(
        folder, **settings, retrain_delay_seconds=NEVER, rate_limit=10**6, failure_limit=10**6
    ) as server:
        note("palmid serve, until ready", time.perf_counter() - start, cpu_seconds() - used)
        server.client.timeout = None
        site = Site(server, folder, settings)
        parts = [site.palms, site.subjects, site.small_routes, site.commands, site.in_process]
        for part in parts + [site.whole] * arguments.whole:
            for name, work in part():
                note(name, *timed(work))
    show(f"{arguments.palms:,} palms and {arguments.entries:,} audit entries", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--palms", type=int, default=1_000_000)
    parser.add_argument("--entries", type=int, default=10_000_000)
    parser.add_argument("--shots", type=int, choices=range(1, SHOTS + 1), default=SHOTS, help="of each palm")
    parser.add_argument("--encrypted", action="store_true")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--keep", type=Path, help="keep the SQLite database here, and use it again")
    parser.add_argument("--database-url", help="an empty database, which is left filled; by default SQLite")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
