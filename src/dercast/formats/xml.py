"""Parsing untrusted XML within the nesting limit."""

import io
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from dercast.formats.errors import NestingDepthError, ParseError
from dercast.formats.registry import MAX_NESTING_DEPTH


def parse_xml(content: str | bytes) -> Element:
    file = io.StringIO(content.lstrip()) if isinstance(content, str) else io.BytesIO(content)
    depth = 0
    try:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            depth += 1 if event == "start" else -1
            if depth > MAX_NESTING_DEPTH:
                raise NestingDepthError
            root: Element = element
    except (ElementTree.ParseError, LookupError) as error:
        raise ParseError(f"not valid XML ({error}); export the file again") from None
    except DefusedXmlException:
        raise ParseError("it declares XML entities, which are not supported; export the file again") from None
    return root
