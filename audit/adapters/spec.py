"""Finding the tokenizer that a SPEC names."""

import dataclasses
import difflib
import os
import re
import warnings
from collections.abc import Collection
from pathlib import Path

from audit.adapters import vocabulary_files
from audit.adapters.folder import ModelFolder
from audit.adapters.runtime import CONFIG
from audit.adapters.vocabulary_files import USUAL_NAMES, Request, among
from audit.catalog import entries, hub, store
from audit.catalog.entries import VocabularyEntry
from audit.core import files
from audit.core.display import listing
from audit.core.errors import AuditError, AuditWarning, UnavailableError, nearest
from audit.core.tokenizer import Source

_FILE_SUFFIXES = (".json", ".tiktoken", ".model", ".gguf", ".txt", ".bpe")
#: The forms of OpenAI's own names. tiktoken takes anything that starts like one.
_OPENAI_MODEL = re.compile(
    r"""gpt-oss(-safeguard)?-(20|120)b(:\w+)?
    | (gpt-\d+(\.\d+)?o?|chatgpt-4o|o\d)
      (-(mini|nano|pro|max|turbo|instruct|chat|codex|spark|instant|thinking|low|medium|high
        |preview|latest|vision|audio|realtime|search|api|transcribe|diarize|tts|deep-research
        |\d+k|(0\d|1[0-2])[0-3]\d|20\d\d-?\d\d-?\d\d))*
      (\.ft-[\w-]+)?""",
    re.VERBOSE,
)
#: Models whose makers publish no tokenizer, by the start of a name in lower case with hyphens.
_UNPUBLISHED = {
    "Claude": r"anthropic|claude|sonnet|haiku|opus(?!-[a-z])",
    "this Gemini model": r"(google-)?(gemini|bard)",
    "PaLM": r"(google-)?(palm|(text|chat|code)-bison)",
    "Grok 3 and later": r"(x-?ai-)?grok(?!-?[12](?!\d))",
    "Amazon Nova and Titan": r"(amazon-)?(nova|titan)",
}
#: Google's SDK, google-genai, counts the tokens of these Gemini models with Gemma's tokenizers.
_GEMINI = dict.fromkeys(["2-0", "2-5", "3"], "gemma3") | dict.fromkeys(["3-1", "3-5"], "gemma4")
_GEMINI_MODEL = re.compile(
    r"(?:google-)?gemini-(?:live-)?(\d(?:-\d)?)(?:-(?:pro|flash)(?:-[a-z0-9-]+)?)?"
)
#: What APIs and routers put before a model's name. Any other owner may have a copy on the hub.
_PROVIDERS = re.compile(
    r"((anthropic|google|gemini|x-?ai|amazon|models|bedrock|vertex[-_]?ai|openrouter)[/:]"
    r"|(us|eu|apac|global)\.)*"
)


def resolve(spec: files.PathLike, pattern: str | None = None, alone: bool = True) -> Source:
    """Find and read a tokenizer. `pattern` is for a file that comes without one.

    It also replaces such a file's known pattern if `alone`: no other SPEC was given.
    """
    if not isinstance(spec, str | os.PathLike) or not os.fspath(spec):
        raise AuditError(f"a tokenizer is given by its name or path, not by {spec!r}.")
    name = os.fspath(spec)
    catalog, request = entries.vocabularies(), Request(name, pattern, alone)
    if isinstance(spec, str) and name in catalog:
        if among(ModelFolder(str(Path(name).absolute())).names()):
            notice = f"{name} is the catalog's. For the folder of that name, write ./{name}."
            warnings.warn(notice, AuditWarning, stacklevel=2)
        return _from_catalog(name, catalog[name])
    if place := hub.place_of_url(name) if isinstance(spec, str) else None:
        return _from_hub(request, place)
    path = files.user_path(name)
    if path.is_file():
        return request.file(path, ModelFolder(str(path.absolute().parent)))
    inside = _files_in(path)
    if found := _choose(name, inside):
        file = path.absolute() / found
        return request.in_folder(file, ModelFolder(str(file.parent)))
    is_file_name = not isinstance(spec, str) or name.lower().endswith(_FILE_SUFFIXES)
    if not is_file_name and (encoding := _openai_encoding(name) or _gemma(name)) in catalog:
        return _from_catalog(name, catalog[encoding])
    if path.is_dir():
        raise AuditError(f"the folder {name} {_lacks_one(inside)}")
    if not is_file_name and (family := _unpublished(name)):
        raise AuditError(
            f"{name} has no public tokenizer: that of {family} is not published, and another's "
            "count would be wrong.\nAsk the provider's API for the count, or name a tokenizer "
            "from `tokaudit list`."
        )
    if not is_file_name and (place := hub.place(name)):
        _refuse_mistyped_path(name, place)
        return _from_hub(request, place)
    if re.match("https?://", name):
        raise AuditError(
            f"{name} is not the address of a model on the Hugging Face hub.\n"
            "Give its id (owner/name), or download the file and give its path."
        )
    if is_file_name or os.sep in name:
        place = hub.place(name) if isinstance(spec, str) else None
        on_hub = f" For a file of that name on the hub, give {name}@main."
        raise AuditError(
            f"there is no file {name}.\nCheck the path.{on_hub if place and place.inside else ''}"
        )
    if "," in name:
        raise AuditError(f"unknown tokenizer {name!r}.\nName one at a time, as in -t A -t B.")
    from tiktoken.model import MODEL_TO_ENCODING

    if encoding := _encoding_by_prefix(name):
        raise AuditError(
            f"unknown tokenizer {name!r}: there is no such file, and it only starts like an OpenAI "
            f"model.\nCheck the path. For that model's vocabulary, give {encoding}."
        )
    raise AuditError(
        f"unknown tokenizer {name!r}.{nearest(name, [*catalog, *MODEL_TO_ENCODING])}\n"
        "Give a name from `tokaudit list`, an OpenAI model, a hub id (owner/name) or a path."
    )


def _files_in(folder: Path) -> list[str]:
    """The files of a folder, and those of its subfolders if it has no vocabulary itself."""
    own = ModelFolder(str(folder.absolute())).names()
    if among(own):
        return own
    return own + [path.relative_to(folder).as_posix() for path in folder.glob("*/*")]


def _by_subfolder(paths: Collection[str]) -> dict[str, list[str]]:
    """The vocabularies of each folder that has any. The top one is the empty string."""
    names: dict[str, set[str]] = {}
    for path in sorted(paths):
        parent, _, name = path.rpartition("/")
        names.setdefault(parent, set()).add(name)
    return {parent: found for parent in names if (found := among(names[parent]))}


def _choose(name: str, paths: Collection[str]) -> str | None:
    """A folder's tokenizer. A diffusion model keeps it in a subfolder, and may have several."""
    found = _by_subfolder(paths)
    parents = [""] if "" in found else [p for p in found if re.fullmatch(r"tokenizer(_\w+)?", p)]
    choices = parents if len(parents) != 1 else [f"{parents[0]}/{n}" for n in found[parents[0]]]
    if len(choices) > 1 and (len(parents) > 1 or found[parents[0]][0] not in USUAL_NAMES):
        raise AuditError(
            f"{name} holds several tokenizers: {listing([c.strip('/') for c in choices])}.\n"
            f"Give the path of one, such as {name.rstrip('/')}/{choices[0].strip('/')}."
        )
    return choices[0].strip("/") if choices else None


def _lacks_one(paths: Collection[str]) -> str:
    deeper = list(_by_subfolder(paths))
    return (
        f"holds none of {', '.join(USUAL_NAMES[:6])}, vocab.json with merges.txt, vocab.txt or a "
        "GGUF file.\nGive the path of the tokenizer's own file"
        + (f", or of a subfolder that has one: {listing(deeper)}." if deeper else ".")
    )


def _refuse_mistyped_path(name: str, place: hub.Place) -> None:
    """`runs/fianl` has the form of a hub id, and somebody on the hub may own it."""
    owner, model = place.repository.split("/")
    if place.revision or not Path(owner).is_dir():
        return
    close = difflib.get_close_matches(model, [path.name for path in Path(owner).glob("*")], n=1)
    if close or place.inside:
        hint = f" Did you mean {owner}/{close[0]}?" if close and close != [model] else ""
        raise AuditError(
            f"there is no file {name}.{hint}\n"
            f"Check the path. For the model of that name on the hub, give {name}@main."
        )


def _from_hub(request: Request, place: hub.Place) -> Source:
    is_file = place.inside.endswith(_FILE_SUFFIXES) or bool(among([Path(place.inside).name]))
    try:
        found = place.inside if is_file else place.path(USUAL_NAMES[0])
        path = _download(request.name, place, found)
    except UnavailableError as error:
        if is_file:
            raise
        path = _other_file_on_hub(request.name, place, error)
    commit = hub.commit_of(path)
    inside = path.parent.as_posix().partition(f"/snapshots/{commit}")[2].strip("/")
    pinned = hub.Place(place.repository, inside, commit)
    folder = ModelFolder(str(pinned))
    source = request.file(path, folder) if is_file else request.in_folder(path, folder)
    if not is_file and source.runtime is None:
        hub.check_absent(pinned.hub_id, pinned.path(CONFIG))
    return dataclasses.replace(source, commit=commit)


def _download(name: str, place: hub.Place, file: str) -> Path:
    if file.endswith(".gguf"):
        raise AuditError(
            f"{name} is a GGUF model on the hub, whose file also holds the weights.\n"
            f"Download {file}, and give its path."
        )
    return hub.first_file(place.hub_id, [file])


def _other_file_on_hub(name: str, place: hub.Place, failure: UnavailableError) -> Path:
    """The tokenizer of a model whose `tokenizer.json` could not be had."""
    if (listed := hub.listing(place.hub_id)) is None:
        try:
            return hub.first_file(place.hub_id, [place.path(file) for file in USUAL_NAMES])
        except UnavailableError as error:
            is_near = Path(place.repository).parent.is_dir()
            is_like_path = name == str(place) and not place.revision and (place.inside or is_near)
            raise UnavailableError(
                f"there is no file {name}, and {error}" if is_like_path else str(error)
            ) from None
    start = f"{place.inside}/".lstrip("/")
    inside = [path.removeprefix(start) for path in listed if path.startswith(start)]
    if (own := among(inside)) and own[0].endswith(".gguf"):
        return _download(name, place, start + own[0])
    if found := _choose(str(place._replace(revision="")), inside):
        return _download(name, place, start + found)
    if not hub.is_reachable():
        raise failure
    if not inside and place.inside:
        others = [f"{place.repository}/{parent}".rstrip("/") for parent in _by_subfolder(listed)]
        raise UnavailableError(
            f"{place.repository} on the hub has no folder {place.inside}.\nCheck the path."
            + (f" These hold a tokenizer: {listing(others)}." if others else "")
        )
    raise UnavailableError(f"{name} on the hub {_lacks_one(inside)}")


def _plain_name(name: str) -> str:
    """A model's name without its provider, in lower case with hyphens."""
    return re.sub(r"[\s_.:]+", "-", _PROVIDERS.sub("", name.strip().lower(), count=1))


def _gemma(name: str) -> str:
    found = _GEMINI_MODEL.fullmatch(_plain_name(name))
    return _GEMINI.get(found[1], "") if found else ""


def _unpublished(name: str) -> str | None:
    if "/" in (model := _plain_name(name)):
        return None
    fits = (key for key, start in _UNPUBLISHED.items() if re.match(f"({start})(?![a-z])", model))
    return next(fits, None)


def _openai_encoding(model: str) -> str:
    from tiktoken.model import MODEL_TO_ENCODING

    if model.startswith("ft:"):  # ft:BASE:OWNER:SUFFIX:ID
        model = model.split(":")[1]
    is_model = model in MODEL_TO_ENCODING or _OPENAI_MODEL.fullmatch(model)
    return _encoding_by_prefix(model) if is_model else ""


def _encoding_by_prefix(model: str) -> str:
    import tiktoken

    try:
        encoding = tiktoken.encoding_name_for_model(model)
    except KeyError:
        return ""
    return "r50k_base" if encoding == "gpt2" else encoding


def _from_catalog(name: str, entry: VocabularyEntry) -> Source:
    try:
        return vocabulary_files.of_entry(name, entry, files.read_bytes(store.fetch(entry)))
    except UnavailableError as error:
        if name == entry.name:
            raise
        raise UnavailableError(f"{name} uses {entry.name}; {error}") from None
