import asyncio
import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import asyncpg
import pytest

from support.servers import clean_environment, free_port, proxy_here
from tersely.config.options import load
from tersely.proxy.store import open_database


def _postgres_folder():
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or list(filter(None, [shutil.which("initdb")]))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "PostgreSQL is not installed: no initdb under /usr/lib/postgresql/*/bin or on PATH"
        )
    return Path(found[-1]).resolve().parent


@pytest.fixture(scope="session")
def postgres_server():
    programs, port = _postgres_folder(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        as_user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, cwd=folder, env={}, check=True, stdout=subprocess.DEVNULL, **as_user)

        run("initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--locale=C")
        flags = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=16MB"
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", flags)
        try:
            yield f"postgresql://tester@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def postgres(postgres_server):
    """The URL of a database in which tersely has never run."""

    async def empty():
        connection = await asyncpg.connect(postgres_server)
        await connection.execute("DROP SCHEMA IF EXISTS tersely CASCADE")
        await connection.close()

    asyncio.run(empty())
    return postgres_server


@pytest.fixture(params=["sqlite", "postgres"])
def store_env(request):
    return {"TERSELY_DATABASE_URL": request.getfixturevalue("postgres")} if request.param == "postgres" else {}


@pytest.fixture
def options(data_dir, store_env):
    return load(env=clean_environment(data_dir, **store_env)).options


@pytest.fixture
async def database(options):
    async with open_database(options) as opened:
        yield opened


@pytest.fixture
async def either_proxy(data_dir, upstream, store_env):
    """As `proxy`, once on each database."""
    async with proxy_here(data_dir, f"{upstream.url}/v1", env=store_env) as started:
        yield started
