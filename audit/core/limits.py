"""Limits on input, set well above real use. docs/interface.md lists them for users."""

import os

from audit.core.errors import AuditError

MIB = 1 << 20

SEGMENT_BYTES = 16 * MIB
VOCABULARY_FILE_BYTES = 256 * MIB
UNPACKED_ARCHIVE_BYTES = 4096 * MIB
WORKBOOK_BYTES = 128 * MIB
FOLDER_FILES = 200_000
JSON_DEPTH = 100
TOKEN_ID = 1 << 24
SWEEP_SIZES = 32
LEAST_ADDRESS_SPACE_BYTES = 256 * MIB

# A model stores merges as pairs of ids. Spelled out, its tokens can be quadratically larger.
SPELLED_BYTES = 256 * MIB

# A user's split pattern may take this long on one text.
PATTERN_SECONDS = 2.0
PATTERN_SECONDS_PER_MILLION_CHARACTERS = 5.0

# A chat template may take this long on one chat, and as long again for each MiB of it.
TEMPLATE_SECONDS = 3.0
TEMPLATE_MEMORY_BYTES = 1024 * MIB
# It may write this many characters, and so many more for each character of the chat as JSON.
TEMPLATE_CHARACTERS = 1_000_000
TEMPLATE_GROWTH = 16

# How long a server may stay silent before we give it up.
CONNECT_SECONDS = 5.0
READ_SECONDS = 10.0
# A scheduler that has answered once may be busy with other people's jobs.
BUSY_SCHEDULER_SECONDS = 60.0

# The renderer may take this long for each chart of a report.
CHART_SECONDS = 60.0
#: A line of gold morphemes. Matching two segmentations takes quadratic time.
GOLD_LINE_CHARACTERS = 2000


def job_count(jobs: int | None) -> int:
    """`jobs`, or by default every core that this process may use."""
    if jobs is None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
        return len(cores) if cores else os.cpu_count() or 1
    if not isinstance(jobs, int) or jobs < 1:
        raise AuditError(f"jobs must be a whole number of at least 1, not {jobs!r}.")
    return jobs
