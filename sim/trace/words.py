"""What a scenario calls its things."""

import re
from dataclasses import dataclass

_OURS = re.compile(r"\b(?:([Aa]n?) )?([Ee]lement|[Aa]nnotator|[Ll]abel|[Pp]ick)(s?)\b")


@dataclass(frozen=True)
class Words:
    """Plurals, for tables, verdicts and plots. Give an irregular one as "person/people".

    Args:
        elements: What arrives.
        staff: Who answers.
        labels: What they give, and what is paid for.
        picks: What is kept.
    """

    elements: str = "elements"
    staff: str = "annotators"
    labels: str = "labels"
    picks: str = "picks"

    def format(self, template: str, **values: object) -> str:
        """Fill a template's fields with these words and any other `values`, as `str.format` does.

        Each field is named for what it reads as by default: {element}, {elements} and {an_element},
        and so for annotator, label and pick. A field with a capital gives a word with one. Pass
        users' text in `values`, since it may hold braces.

        >>> words = Words("person/people", "nurses")
        >>> words.format("{An_annotator} saw {count} {elements}, one {element} twice", count=3)
        'A nurse saw 3 people, one person twice'
        """
        fields = {}
        for article, noun, given in (
            ("an", "element", self.elements),
            ("an", "annotator", self.staff),
            ("a", "label", self.labels),
            ("a", "pick", self.picks),
        ):
            singular, _, plural = given.rpartition("/")
            singular = singular or plural.removesuffix("s")
            fields[noun] = singular
            fields[f"{noun}s"] = plural
            fields[f"{article}_{noun}"] = _with_article(singular)
        for name, word in list(fields.items()):
            fields[name.capitalize()] = word[:1].upper() + word[1:]
        return template.format(**fields, **values)

    def __call__(self, text: str) -> str:
        """Rewrite a phrase of poolstream's own in these words.

        >>> Words("patients", "nurses")("An annotator saw 3 elements")
        'A nurse saw 3 patients'
        """
        return _OURS.sub(self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        article, noun, ending = found.groups()
        word = self.format("{" + noun + ending + "}")
        if article is None:
            return word
        return f"{article[0]}{_with_article(word)[1:]}"


def _with_article(word: str) -> str:
    if word.startswith(tuple("aeiou")):
        return f"an {word}"
    return f"a {word}"
