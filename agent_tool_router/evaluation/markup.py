"""Build HTML as a tree, so that text cannot turn into markup."""

from xml.etree.ElementTree import Element

Child = Element | str | None


def el(tag: str, *children: Child, **attributes: str | float) -> Element:
    """`el("td.a.b", ...)` has two classes. An underscore in an attribute's name is a hyphen."""
    tag, *classes = tag.split(".")
    element = Element(tag, {"class": " ".join(classes)} if classes else {})
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.5g}")
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element
