"""Reading the pages and pictures that qneuron writes."""

from html.parser import HTMLParser

ODD_NAMES = ["<script>alert(1)</script>", '"><img src=x>', "$\\frac{$", "]]>&amp;-->"]
_VOID = {"meta", "link"}


class Page(HTMLParser):
    """A page's elements, each as its name, attributes and text. Every element must be closed in order."""

    def __init__(self, text):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(text)
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})
        if tag not in _VOID:
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        for element in self._open:
            element["text"] += data

    def texts(self, tag):
        return [element["text"] for element in self.elements if element["tag"] == tag]

    def section(self, name):
        (text,) = (element["text"] for element in self.elements if element.get("id") == name)
        return text

    def check_self_contained(self):
        ids = [element["id"] for element in self.elements if "id" in element]
        assert len(ids) == len(set(ids))
        for element in self.elements:
            assert element["tag"] not in ("script", "img", "iframe", "object", "embed", "form")
            assert not any(key.startswith("on") or key == "src" for key in element)
            for link in (element[key] for key in element if key.endswith("href")):
                assert link.startswith("data:") or link.removeprefix("#") in ids
        assert not any("url(" in style or "@import" in style for style in self.texts("style"))
