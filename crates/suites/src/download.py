"""Saves the sdist of each named release as 0.sdist, 1.sdist and so on.

`pip download` would run each release's setup.py, so this asks only pip's finder. That is
not a public interface, and the script runs only with the pip of the base image.
"""

import shutil
import sys
from importlib import import_module


def main(project: str, releases: list[str]) -> None:
    parse = import_module("pip._vendor.packaging.version").parse
    command = import_module("pip._internal.commands").create_command("download")
    options, _ = command.parse_args(["--no-binary", ":all:"])
    session = command._build_session(options)
    finder = command._build_package_finder(
        options, session, ignore_requires_python=True
    )
    found = finder.find_all_candidates(project)
    if not found:
        sys.exit("pip's index lists no sdist of it, or cannot be reached")
    links = {c.version: c.link for c in found if c.link.ext == ".tar.gz"}
    for index, release in enumerate(releases):
        link = links.get(parse(release))
        if link is None:
            sys.exit(f"pip's index has no .tar.gz sdist of release {release}")
        # Without this header a server may decompress the file on the way.
        headers = {"Accept-Encoding": "identity"}
        reply = session.get(link.url_without_fragment, headers=headers, stream=True)
        if not reply.ok:
            sys.exit(f"pip's index answered {reply.status_code} for {link.filename}")
        with open(f"{index}.sdist", "wb") as file:
            shutil.copyfileobj(reply.raw, file)


main(sys.argv[1], sys.argv[2:])
