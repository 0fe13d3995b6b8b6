"""`tokaudit list`."""

from audit.cli import terminal
from audit.core import files


def command() -> None:
    """Show the vocabularies, corpora, analyses and presets known by name."""
    from audit.audits import settings
    from audit.catalog import fetching

    for kind, known in fetching.listed():
        rows = [(name, "yes" if is_cached else "no", title) for name, is_cached, title in known]
        terminal.table([kind, "Cached", "What it is"], rows)
        terminal.say()
    terminal.say(f"Analyses: {', '.join(settings.ANALYSES)}")
    terminal.say(f"Presets:  {', '.join(settings.presets())}")
    terminal.say(f"Cache:    {files.cache_folder()}")
