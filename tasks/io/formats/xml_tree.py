"""XML parsed within limits, and the values that its ECG dialects hold."""

import math
import re
from base64 import b64decode
from contextlib import suppress
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import XMLParserType

import numpy as np

from leadwise.tasks.arrays import Floats, Ints
from leadwise.tasks.errors import InputError
from leadwise.tasks.io.channels import MISCOUNTED, units_per_mv
from leadwise.tasks.io.recording import (
    MAX_XML_ATTRIBUTES,
    MAX_XML_BYTES,
    MAX_XML_DEPTH,
    MAX_XML_ELEMENTS,
    check_bytes,
)
from leadwise.tasks.io.source import File, decode, read_bytes, read_start

_USUAL_PROLOG_BYTES = 4096
_COMMENT_OR_TAG = re.compile(rb"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?(?P<name>[\w.-]+)[\s/>]", re.DOTALL)


def _build_within_limits(expat: XMLParserType, builder: TreeBuilder) -> None:
    """Have expat build a tree without namespaces, and stop as soon as it grows past a limit."""
    tags: list[str] = []
    n_elements = n_characters = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal n_elements, n_characters
        tags.append(tag.rpartition("}")[2])
        n_elements += 1
        if len(tags) > MAX_XML_DEPTH or n_elements > MAX_XML_ELEMENTS:
            raise InputError(
                f"its XML is over the limit of {MAX_XML_DEPTH} levels of nesting or "
                f"{MAX_XML_ELEMENTS:,} elements. Export one ECG to a file."
            )
        # Namespaces and a DTD's default values are copied into every element that uses them.
        n_characters += len(tag)
        for name in attributes:
            n_characters += len(name) + len(attributes[name])
        check_bytes(n_characters, MAX_XML_BYTES)
        builder.start(tags[-1], attributes)

    expat.ordered_attributes = False
    expat.StartElementHandler, expat.EndElementHandler = start, lambda _: builder.end(tags.pop())


def root_tag(file: File) -> str:
    """Return the name of a file's first element, if it has one, mostly from its first bytes."""
    for n_bytes in (_USUAL_PROLOG_BYTES, MAX_XML_BYTES):
        text = read_start(file, n_bytes).replace(b"\0", b"")  # In UTF-16, ASCII has zeros between.
        for found in _COMMENT_OR_TAG.finditer(text):
            if found["name"]:
                return found["name"].decode()
    return ""


def parse_xml(file: File) -> Element:
    """Return the root of a file's tree. No entity is expanded, and no DTD is fetched."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import DefusedXMLParser, ParseError

    text = decode(read_bytes(file, MAX_XML_BYTES)).lstrip()
    # Counted beforehand, as the builder sees an element's attributes only once all are in memory.
    if len(text) > MAX_XML_ATTRIBUTES and text.count("=") > MAX_XML_ATTRIBUTES:
        raise InputError(
            f"its XML is over the limit of {MAX_XML_ATTRIBUTES:,} attributes. "
            "Export one ECG to a file."
        )
    parser = DefusedXMLParser(target=(builder := TreeBuilder()))
    _build_within_limits(parser.parser, builder)
    try:
        # Given text, the parser ignores the declared encoding, which editors leave stale.
        parser.feed(text)
        root: Element = parser.close()
    except DefusedXmlException:
        raise InputError("its XML declares entities, which are unsafe. Remove them.") from None
    except ParseError as error:
        raise InputError(
            f"its XML is broken or truncated at line {error.position[0]}. Export it again."
        ) from None
    return root


def text_of(element: Element, path: str) -> str:
    """Return the text of a child, or nothing if there is no such child."""
    return element.findtext(path, "").strip()


def number(text: str | None, what: str) -> float:
    """Return a value, or 0 if it is absent. Devices set to other languages write ``4,88``."""
    with suppress(ValueError):
        if math.isfinite(value := float((text or "").strip().replace(",", ".") or 0)):
            return value
    raise InputError(f"its {what} is not a number. Export it again.")


def number_of(element: Element, path: str) -> float:
    return number(element.findtext(path), path.rpartition("/")[2])


def cutoff_hz(text: str | None, units_per_hz: float = 1) -> float | None:
    """Return the number that a filter's setting starts with. The signal is readable without it."""
    found = re.match(r"\s*(\d*[.,]?\d+)", text or "")
    return float(found[1].replace(",", ".")) / units_per_hz if found else None


def steps_per_mv(step: float, unit: str) -> float | None:
    """Return how many stored steps make 1 mV, or None if the step or its unit is not known."""
    physical_per_mv = units_per_mv(unit)
    return physical_per_mv / step if physical_per_mv and step else None


def listed_samples(text: str, n_promised: float = 0) -> Floats | Ints:
    """Return the numbers of a list that commas or spaces separate."""
    text, separator = text.strip(), "," if "," in text else " "
    samples: Floats | Ints
    try:
        samples = np.fromstring(text, np.int64, sep=separator)  # Far faster than floats.
    except ValueError:
        try:
            samples = np.fromstring(text, np.float64, sep=separator)
        except ValueError:
            raise InputError("a lead has a sample that is not a number. Export it again.") from None
    if n_promised and len(samples) != n_promised:
        raise InputError(MISCOUNTED)
    return samples


def base64_bytes(text: str) -> bytes:
    """Decode strictly: skipping a stray character would shift every later sample."""
    try:
        return b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise InputError("its samples are not valid Base64. Export it again.") from None
