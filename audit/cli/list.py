"""`tokaudit list`."""

from audit.cli import terminal
from audit.core import files


def command() -> None:
    """Show the vocabularies, corpora, analyses and presets known by name."""
    from audit.audits import settings
    from audit.catalog import entries, store

    kinds = {"Vocabulary": entries.vocabularies, "Corpus": entries.corpora, "Gold": entries.gold}
    for kind, known in kinds.items():
        rows = [
            (entry.name, "yes" if all(map(store.find, entry.parts)) else "no", entry.title)
            for entry in known().values()
        ]
        terminal.table([kind, "Cached", "What it is"], rows)
        terminal.say()
    terminal.say(f"Analyses: {', '.join(settings.ANALYSES)}")
    terminal.say(f"Presets:  {', '.join(settings.presets())}")
    terminal.say(f"Cache:    {files.cache_folder()}")
