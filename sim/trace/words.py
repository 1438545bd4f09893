"""What a scenario calls its things."""

from dataclasses import dataclass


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
            own_article = "an" if singular.startswith(tuple("aeiou")) else "a"
            fields[f"{article}_{noun}"] = f"{own_article} {singular}"
        for name, word in list(fields.items()):
            fields[name.capitalize()] = word[:1].upper() + word[1:]
        return template.format(**fields, **values)
