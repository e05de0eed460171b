"""Downloads Unitree's retargeting of LaFAN1 from the Hugging Face Hub."""

import shutil
from pathlib import Path

from huggingface_hub import hf_hub_download

from pbfm.errors import UserError, require
from pbfm.files import writing
from pbfm.motions import lafan
from pbfm.motions.formats.table import read_table
from pbfm.motions.recording import HINTS_FILE
from pbfm.progress import console, tracked

REPOSITORY = "lvhaidong/LAFAN1_Retargeting_Dataset"
LICENCE = """\
LaFAN1 is by Harvey, Yurick, Nowrouzezahrai and Pal (Ubisoft La Forge); Unitree retargeted it to the G1.
Its licence is CC BY-NC-ND 4.0: give credit, make no commercial use, and share no altered versions.
https://creativecommons.org/licenses/by-nc-nd/4.0/"""


def fetch_lafan(folder: Path) -> None:
    """Put the 40 clips in `folder`. Each is checked first, and those already there are not fetched again."""
    console.print(LICENCE)
    wrong = []
    for name in tracked(list(lafan.DIGESTS), "Fetching"):
        path = folder / f"{name}.csv"
        if path.is_file() and _is_intact(path):
            continue
        try:
            with writing(path) as draft:
                shutil.copyfile(_download(path.name, draft.with_name("cache")), draft)
                if not _is_intact(draft):
                    raise _MismatchError
        except _MismatchError:
            wrong.append(path.name)
    if not (folder / HINTS_FILE).exists():
        with writing(folder / HINTS_FILE) as draft:
            draft.write_text(f"fps = {lafan.FPS:g}\n", encoding="utf-8")
    require(not wrong, f"the server's {', '.join(wrong)} did not match our checksums, and so was not kept")
    console.print(f"{len(lafan.DIGESTS)} clips are in {folder}, all checked. Train with `--motions {folder}`.")


class _MismatchError(Exception):
    """Abandons a draft."""


def _download(name: str, cache: Path) -> str:
    try:
        return hf_hub_download(REPOSITORY, f"g1/{name}", repo_type="dataset", cache_dir=cache)
    except Exception as error:  # the client's errors, and those of its HTTP library, share no narrower base
        raise UserError(f"could not download {name} from {REPOSITORY}; run again to resume: {error}") from error


def _is_intact(path: Path) -> bool:
    try:
        values = read_table(path).values
    except UserError:
        return False
    return lafan.identify(values[:, :3], values[:, 7:]) == path.stem
