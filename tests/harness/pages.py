"""Reading the console's pages and sending their forms, as a browser would, without one."""

import html
import re
from html.parser import HTMLParser


def part(response, element_id):
    """The markup of the section with this id, or "" if there is none."""
    found = re.search(rf'<(section|div) id="{element_id}".*?</\1>', response.text, re.DOTALL)
    return found[0] if found else ""


def words(markup):
    """Its text, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def notice(response):
    notices = re.search(r'<div class="notices".*?>(.*?)</div>', response.text, re.DOTALL)[1]
    return words(re.sub(r"<p [^>]* hidden>.*?</p>", "", notices))


def link(response, text):
    return html.unescape(re.search(rf'href="([^"]+)"[^>]*>(?:<code>)?{re.escape(text)}<', response.text)[1])


class Form(HTMLParser):
    """The last form of a page. `form[label]` is the text of the field with that label."""

    def __init__(self, response):
        super().__init__()
        self.url, self.data, self._names, self._tag = response.url, {}, {}, ("", {})
        self.feed(response.text[response.text.rindex("<form") : response.text.rindex("</form>")])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.url = given.get("action", self.url)
        elif tag in ("input", "textarea"):
            self.data[given["name"]] = given.get("value", "")
        elif tag == "select":
            self._select = given["name"]
        elif tag == "option" and ("selected" in given or self._select not in self.data):
            self.data[self._select] = given["value"]
        self._tag = tag, given

    def handle_endtag(self, tag):
        self._tag = "", {}

    def handle_data(self, text):
        tag, given = self._tag
        if tag == "textarea":
            self.data[given["name"]] = text.removeprefix("\n")
        elif tag == "label":
            self._names[text.strip()] = given.get("for")

    def __getitem__(self, label):
        return self.data[self._names[label]]

    def __setitem__(self, label, text):
        self.data[self._names[label]] = text

    def read_as(self, label, form):
        self.data[self._names[label].replace("value", "form")] = form

    async def send(self, http):
        data = {name: re.sub(r"\r\n?|\n", "\r\n", text) for name, text in self.data.items()}
        return await http.post(self.url, data=data)
