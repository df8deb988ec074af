"""What a lead set can be ranked for, and those goals as people type them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leadwise.tasks.diagnosis.findings.names import TITLES
from leadwise.tasks.errors import InputError

FINDINGS, DIAGNOSIS = "findings", "diagnosis"  # By the worst loss, and by the mean AUROC.
MEASUREMENTS, RECONSTRUCTION, PARAMETERS = "measurements", "reconstruction", "parameters"


class Tolerance(NamedTuple):
    """How near a measurement must be to that of twelve leads, to agree with it."""

    title: str
    within: float
    unit: str

    def error_column(self, name: str) -> str:
        return f"{name}_error_{self.unit.replace('µV', 'uv')}"


TOLERANCES = {
    "rate": Tolerance("heart rate", 3, "bpm"),
    "pr": Tolerance("PR interval", 20, "ms"),
    "qrs": Tolerance("QRS duration", 10, "ms"),
    "qt": Tolerance("QT interval", 20, "ms"),
    "st": Tolerance("largest ST deviation", 50, "µV"),
}
UNITS = {name: tolerance.unit for name, tolerance in TOLERANCES.items()}
_SYNONYMS = {"qtc": "qt", "heart_rate": "rate"}
_WHOLE_GOALS = (FINDINGS, DIAGNOSIS, *TOLERANCES, RECONSTRUCTION, PARAMETERS)


@dataclass(frozen=True)
class Goal:
    """One of the whole goals, or `DIAGNOSIS` of some findings alone."""

    subject: str
    findings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.subject}:{','.join(self.findings)}" if self.findings else self.subject

    @property
    def kind(self) -> str:
        """The scores that it rests on."""
        if self.subject in TOLERANCES:
            return MEASUREMENTS
        return DIAGNOSIS if self.subject == FINDINGS else self.subject

    @property
    def title(self) -> str:
        """The goal as it stands within a sentence."""
        if self.findings:
            titles = [TITLES.get(name, name) for name in self.findings]
            return ", ".join(self.findings) if len(titles) > 2 else " and ".join(titles)
        if self.subject in TOLERANCES:
            return f"the {TOLERANCES[self.subject].title}"
        return "all findings" if self.subject == FINDINGS else self.subject

    @staticmethod
    def named(name: str) -> "Goal":
        """Return the goal that a table names, which has one finding at most."""
        subject, _, finding = name.partition(":")
        return Goal(subject, (finding,) if finding else ())


def every_goal(findings: Sequence[str]) -> list[Goal]:
    first, mean, *others = map(Goal, _WHOLE_GOALS)
    return [first, mean, *(Goal(DIAGNOSIS, (name,)) for name in findings), *others]


def parse_goal(typed: str | Sequence[str], findings: Collection[str]) -> Goal:
    """Return the goal of ``qt``, ``AF,AMI`` or ``diagnosis:MI``, given the findings' names."""
    items = [
        item.strip()
        for text in ([typed] if isinstance(typed, str) else typed)
        for item in ([text] if _finding(text, findings) else text.split(","))
        if item.strip()
    ]
    spelt = [_SYNONYMS.get(item.casefold(), item.casefold()) for item in items]
    if whole := [name for name in spelt if name in _WHOLE_GOALS]:
        if len(set(spelt)) > 1:
            raise InputError(
                f"--for names {whole[0]} beside another goal. Only findings can be listed "
                "together, so ask once for each."
            )
        return Goal(whole[0])
    found = {item: _finding(item, findings) for item in items}
    unknown = [item for item, name in found.items() if name is None]
    if unknown or not items:
        some = f", or any of {', '.join(findings)}" if findings else ""
        raise InputError(
            f"--for is {''.join(unknown[:1])!r}. Choose from {', '.join(_WHOLE_GOALS)}{some}."
        )
    return Goal(DIAGNOSIS, tuple(dict.fromkeys(filter(None, found.values()))))


def _finding(typed: str, findings: Collection[str]) -> str | None:
    prefix, colon, rest = typed.partition(":")
    text = (rest if colon and prefix.strip().casefold() == DIAGNOSIS else typed).strip()
    if text in findings:
        return text
    alike = [
        name
        for name in findings
        if text.casefold() in (name.casefold(), TITLES.get(name, name).casefold())
    ]
    return alike[0] if len(alike) == 1 else None
