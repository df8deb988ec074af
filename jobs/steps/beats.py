"""Steps that turn a cohort's files into shards of median beats."""

from leadwise.orchestrator.task import task
from leadwise.tasks.beats import extraction
from leadwise.tasks.cohorts import assembly

extract_beat = task(extraction.extract_beat)
list_signals = task(assembly.list_signals)
find_duplicates = task(assembly.find_duplicates)
gather_beats = task(assembly.gather_beats)
list_roster = task(assembly.list_roster)
describe_records = task(assembly.describe_records, table="records")
count_classes = task(assembly.count_classes, table="estimates")
