"""A Prometheus page as numbers."""

import urllib.request

from prometheus_client.parser import text_string_to_metric_families


class Series:
    def __init__(self, url):
        with urllib.request.urlopen(url) as page:
            self.text = page.read().decode()
        self.samples = [x for family in text_string_to_metric_families(self.text) for x in family.samples]

    def matching(self, name, **labels):
        return [
            x for x in self.samples if x.name == f"crewline_{name}" and labels.items() <= x.labels.items()
        ]

    def total(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        found = self.matching(name, **labels)
        return sum(x.value for x in found) if found else None

    def by(self, label, name, **labels):
        """The totals above zero, for each value of a label."""
        values = {x.labels[label] for x in self.matching(name, **labels) if x.value}
        return {value: self.total(name, **labels, **{label: value}) for value in values}
