"""Gets a release from the index that the user's pip is set to, and checks its hash before anything in it is used."""

import hashlib
import sys
import tarfile
import tempfile
from pathlib import Path

from upstream_request import FailedError, LackingError, Request, digest_of, made_once, run_quietly


def has_listed_hash(request: Request, file: Path) -> bool:
    return hashlib.sha256(file.read_bytes()).hexdigest() in request.sha256


def download(request: Request, python: Path | None = None) -> Path:
    """The source archive, or with `python` the wheel for that interpreter. One already in downloads/ is taken."""
    downloads = request.cache / "downloads"
    downloads.mkdir(exist_ok=True)
    archive = downloads / f"{request.release}.tar.gz"
    if python is None and archive.exists():
        if not has_listed_hash(request, archive):
            raise FailedError(
                f"{archive} has a SHA-256 that upstream/packages.toml does not list; delete or replace it"
            )
        return archive
    request.say("downloading (once)")
    with tempfile.TemporaryDirectory(dir=downloads) as scratch:
        fetch: list[str | Path] = [sys.executable, "-B", Path(__file__).with_name("pip_source.py")]
        by_hand = f". You can put {archive.name} in {downloads} yourself"
        if python is not None:
            fetch = [python, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest"]
            by_hand = f". You can install it in {python} yourself"
        failure = run_quietly([*fetch, scratch, f"{request.package}=={request.version}"])
        if failure is not None:
            raise LackingError(
                f"{request.package} {request.version} is needed, and cannot be downloaded: {failure}{by_hand}"
            )
        (file,) = Path(scratch).iterdir()
        if not has_listed_hash(request, file):
            raise FailedError(f"the download {file.name} has a SHA-256 that upstream/packages.toml does not list")
        return file.replace(downloads / file.name if python else archive)


def digest_of_files(folder: Path) -> str:
    files = sorted(file for file in folder.glob("*/**/*") if file.is_file() and file.suffix != ".pyc")
    return digest_of([(str(file.relative_to(folder)), hashlib.sha256(file.read_bytes()).digest()) for file in files])


def unpack(request: Request) -> Path:
    """What is compiled is labelled as upstream's own, so the unpacked files must stay as they came."""

    def extract(folder: Path) -> None:
        with tarfile.open(download(request)) as archive:
            for member in archive:
                if (content := archive.extractfile(member) if member.isfile() else None) is not None:
                    file = folder.joinpath(*Path(member.name).parts[1:])
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content.read())
        (folder / ".digest").write_text(digest_of_files(folder))

    release = made_once(Path(request.sources, request.release), extract, digest_of(request.sha256, ".digest"))
    if (release / ".digest").read_text() != digest_of_files(release):
        raise FailedError(f"{release} has been edited; move it away, and try a patch with `recrash build` instead")
    return release


def install_wheel(request: Request, python: Path) -> list[Path]:
    """Returns what to put on that Python's path: nothing, if it has this release itself. It is never changed."""
    has_it = f"import importlib.metadata as m; assert m.version({request.package!r}) == {request.version!r}"
    if run_quietly([python, "-c", has_it]) is None:
        return []

    def install(folder: Path) -> None:
        pip = [python, "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--target", folder]
        if (failure := run_quietly([*map(str, pip), download(request, python)])) is not None:
            raise LackingError(f"what {request.package} {request.version} depends on cannot be downloaded: {failure}")

    name = f"{request.release}-{digest_of(str(python))}"
    return [made_once(request.cache / "wheels" / name, install, digest_of(request.sha256))]
