"""The public cohorts on PhysioNet: where each one is, and whom to credit."""

from dataclasses import dataclass, replace

from leadwise.tasks.errors import InputError

PHYSIONET_URL = "https://physionet.org/files"
PHYSIONET_CITATION = (
    "Goldberger et al. PhysioBank, PhysioToolkit, and PhysioNet. "
    "Circulation 101(23):e215–e220, 2000."
)
_CHALLENGE_CITATION = (
    "Perez Alday et al. Classification of 12-lead ECGs: the PhysioNet/Computing in Cardiology "
    "Challenge 2020. Physiological Measurement 41, 2020."
)


@dataclass(frozen=True, kw_only=True)
class PublicCohort:
    title: str
    project: str  # PhysioNet's slug and version.
    citations: tuple[str, ...]
    subfolder: str = ""  # The part of the project that is this cohort.
    left_out: tuple[str, ...] = ()  # Folders that are not wanted.


SOURCES = {
    "ptbxl": PublicCohort(
        title="PTB-XL",
        project="ptb-xl/1.0.3",
        citations=(
            "Wagner et al. PTB-XL, a large publicly available electrocardiography dataset. "
            "Scientific Data 7:154, 2020.",
        ),
    ),
    "georgia": PublicCohort(
        title="Georgia",
        project="challenge-2021/1.0.3",
        subfolder="training/georgia/",
        citations=(_CHALLENGE_CITATION,),
    ),
    "cpsc2018": PublicCohort(
        title="CPSC2018",
        project="challenge-2021/1.0.3",
        subfolder="training/cpsc_2018/",
        citations=(
            "Liu et al. An open access database for evaluating the algorithms of "
            "electrocardiogram rhythm and morphology abnormality detection. "
            "Journal of Medical Imaging and Health Informatics 8(7):1368–1373, 2018.",
            _CHALLENGE_CITATION,
        ),
    ),
    "chapman": PublicCohort(
        title="Chapman-Shaoxing and Ningbo",
        project="ecg-arrhythmia/1.0.0",
        citations=(
            "Zheng et al. A 12-lead electrocardiogram database for arrhythmia research covering "
            "more than 10,000 patients. Scientific Data 7:48, 2020.",
        ),
    ),
}


def find_source(name: str, rate_hz: int | None = None) -> PublicCohort:
    """Return a cohort by name. Only PTB-XL comes at two rates, and 100 Hz is its default."""
    key = name.casefold().replace("-", "").replace("_", "")
    if key not in SOURCES:
        raise InputError(f"There is no cohort {name!r}. Choose from {', '.join(SOURCES)}.")
    source = SOURCES[key]
    rates_hz = (100, 500) if key == "ptbxl" else (500,)
    wanted_hz = rates_hz[0] if rate_hz is None else rate_hz
    if wanted_hz not in rates_hz:
        choices = " or ".join(map(str, rates_hz))
        raise InputError(f"{source.title} comes at {choices} Hz, not {rate_hz}. Change --rate.")
    return replace(source, left_out=tuple(f"records{hz}/" for hz in rates_hz if hz != wanted_hz))
