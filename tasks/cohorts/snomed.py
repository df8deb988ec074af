"""From the SNOMED CT codes of the PhysioNet Challenge's headers to PTB-XL's superclasses."""

from collections.abc import Iterable

from leadwise.tasks.cohorts.settings import CohortSettings

OTHER = "Other"

_PUBLISHED_CODES = {
    "NORM": "426783006",
    "MI": "164865005",
    "STTC": "164934002 59931005 428750005 164930006 429622005 164931005 413444003",
    "CD": "270492004 195042002 27885002 233917008 59118001 713426002 713427006 164909002 "
    "251120003 445118002 445211001 6374002 698252002 426664006",
    "HYP": "164873001 89792004 266249003",
}
_PUBLISHED = {code: name for name, codes in _PUBLISHED_CODES.items() for code in codes.split()}
# As in PTB-XL, regional ischaemia is an ST-T change, and a slow, fast or uneven sinus is normal.
_DEFAULT = (
    _PUBLISHED
    | dict.fromkeys(["425623009", "425419005", "426434006"], "STTC")
    | dict.fromkeys(["426177001", "427084000", "427393009"], "NORM")
)


def snomed_labels(codes: Iterable[str], settings: CohortSettings) -> tuple[str, ...]:
    """Return a record's labels. A code that the user's `label_map` names is left for that."""
    table = _PUBLISHED if settings.snomed_map == "published" else _DEFAULT
    labels = {code if code in settings.label_map else table.get(code, OTHER) for code in codes}
    findings = {label for label in labels - {"NORM"} if settings.label_map.get(label, label)}
    if settings.snomed_map == "default" and findings:
        # These codes describe the rhythm only, so they do not contradict a finding.
        labels.discard("NORM")
    return tuple(labels)
