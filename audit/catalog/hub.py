"""Single files from the Hugging Face hub. No code from a repository is ever run."""

import re
from collections.abc import Sequence
from pathlib import Path

from audit.core.errors import UnavailableError, first_line

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")
_COMMIT = re.compile(r"[0-9a-f]{40}")


def is_hub_id(spec: str) -> bool:
    """Whether `spec` has the form `owner/name` or `owner/name@revision`."""
    return _HUB_ID.fullmatch(spec) is not None


def commit_of(file: Path) -> str:
    """The commit of a file from `first_file`. The hub's cache names each snapshot's folder so."""
    return file.parent.name


def at_commit(hub_id: str, commit: str) -> str:
    return f"{hub_id.partition('@')[0]}@{commit}"


def without_commit(hub_id: str) -> str:
    """A hub id for people to read. A branch or a tag stays."""
    repository, _, revision = hub_id.partition("@")
    return repository if _COMMIT.fullmatch(revision) else hub_id


def check_reachable() -> None:
    """Raise `UnavailableError` within seconds where the hub's own client would keep trying."""
    from huggingface_hub import constants

    from audit.catalog import download

    if constants.HF_HUB_OFFLINE:
        raise UnavailableError("HF_HUB_OFFLINE is set")
    download.check_reachable(constants.ENDPOINT)


def first_file(hub_id: str, names: Sequence[str]) -> Path:
    """The first of `names` that a model has: from the hub, or from its cache when offline."""
    import huggingface_hub
    from huggingface_hub import errors

    repository, _, revision = hub_id.partition("@")
    at = revision or None

    def missing(cause: str) -> UnavailableError:
        return UnavailableError(
            f"cannot get {hub_id} from the Hugging Face hub: {cause}.\n"
            f"Get its {names[0]} on any machine, and give that file's path."
        )

    try:
        check_reachable()
    except UnavailableError as error:
        for name in names:
            cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=at)
            if isinstance(cached, str):
                return Path(cached)
        raise missing(str(error)) from None

    for name in names:
        try:
            return Path(huggingface_hub.hf_hub_download(repository, name, revision=at))
        except errors.RemoteEntryNotFoundError:
            continue
        except errors.GatedRepoError:
            raise missing("it is gated, so accept its terms there and set HF_TOKEN") from None
        except errors.RevisionNotFoundError:
            raise missing(f"it has no revision {revision!r}") from None
        except errors.RepositoryNotFoundError:
            raise missing("there is no such model, or it is private") from None
        except Exception as error:  # the client lets its HTTP library's own errors through
            raise missing(first_line(error.__cause__ or error)) from None
    raise missing(f"there is no such model, or it has none of {', '.join(names)}")
