from functools import cache

import pytest

from audit.verifying import inputs

_character_classes = cache(inputs.character_classes)


@pytest.fixture
def brief():
    """Fewer texts of each kind. `undo` brings them all back."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inputs, "GENERATED", 200)
        patch.setattr(inputs, "_RUN_LENGTHS", (2, 3, 40))
        patch.setattr(inputs, "character_classes", lambda: _character_classes()[::40])
        yield patch
