"""Saves a release's source archive, from wherever pip is set to look: FOLDER PACKAGE==VERSION.

`pip download` would also run the archive's setup.py, before its hash is checked here, and old ones fail on new Pythons.
So this uses pip's finder, which has its index, mirrors, proxies and certificates.
"""

import sys
from pathlib import Path
from typing import Any

from pip._internal.commands import create_command


def main() -> None:
    package, version = sys.argv[2].split("==")
    command: Any = create_command("download")
    options, _ = command.parse_args(["--no-binary=:all:", "--retries=1"])
    with command.main_context():
        session = command.get_default_session(options)
        finder = command._build_package_finder(options, session, ignore_requires_python=True)
        links = [found.link for found in finder.find_all_candidates(package) if str(found.version) == version]
        if not links:
            sys.exit("error: pip finds no such source package; its index may be out of reach")
        response = session.get(links[0].url_without_fragment, headers={"Accept-Encoding": "identity"}, stream=True)
        response.raise_for_status()
        Path(sys.argv[1], links[0].filename).write_bytes(response.raw.read())


main()
