"""`tokaudit list`."""


def command() -> None:
    """Show the vocabularies, corpora, analyses and presets known by name."""
    from audit import analyses
    from audit.api import settings
    from audit.catalog import entries, store
    from audit.cli import terminal
    from audit.core import files

    for heading, known in (("Vocabulary", entries.vocabularies()), ("Corpus", entries.corpora())):
        rows = [(e.name, "yes" if store.find(e) else "no", e.title) for e in known.values()]
        terminal.table([heading, "Cached", "What it is"], rows)
        terminal.say()
    terminal.say(f"Analyses: {', '.join(analyses.ANALYSES)}")
    terminal.say(f"Presets:  {', '.join(settings.presets())}")
    terminal.say(f"Cache:    {files.cache_folder()}")
