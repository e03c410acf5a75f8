"""The page as a visitor with no scripts has it. soupsieve applies its stylesheet's conditions."""

import re
from urllib.parse import unquote

from bs4 import BeautifulSoup


class Page:
    def __init__(self, text):
        self.soup = BeautifulSoup(text, "html.parser")
        self._showing = ",".join(re.findall(r"^(#install.*)\{display:var\(--shown\)\}", text, re.MULTILINE))

    def shown(self):
        """The picker's rows and panels that are visible now."""
        return self.soup.find(id="install").select(self._showing)

    def rows(self):
        return {each.legend.text: each("input") for each in self.shown() if each.name == "fieldset"}

    def options(self, question):
        return [button["value"] for button in self.rows()[question]]

    def choose(self, **choices):
        for question, option in choices.items():
            buttons = self.rows()[question.replace("_", " ").capitalize()]
            assert option in [button["value"] for button in buttons]
            for button in buttons:
                button.attrs.pop("checked", None)
                if button["value"] == option:
                    button["checked"] = ""
        return self

    @property
    def command(self):
        [command] = [each.pre.text for each in self.shown() if each.pre]
        return command

    @property
    def notes(self):
        return " ".join(each.text for each in self.shown() if each.name == "span")

    def release(self, release_id):
        return self.soup.find(id=f"release-{release_id}").parent

    def linked_files(self):
        links = (link["href"] for link in self.soup("a"))
        return {unquote(link) for link in links if not link.startswith(("#", "https://"))}


def page_of(site):
    return Page(site.channel.store.read("index.html").decode())


def words(element):
    return " ".join(element.get_text(" ").split())
