"""Short ways to ask what profd calls a container."""

import json

NAMES = ("container", "pod", "namespace", "image", "container_id")


def listed(profd, pid, **options):
    """The names that `profctl ps` gives to the process's container."""
    rows = json.loads(profd.profctl("ps", "--json", **options).stdout)["processes"]
    (row,) = [row for row in rows if row["pid"] == pid]
    return {key: row[key] for key in NAMES if key in row}


def found(profd, *selector):
    """The name of the recording that profctl takes those words to mean."""
    return profd.report(*selector)["recording"]["name"]


def values_of(profd, label, *selector):
    return {row["value"] for row in profd.report(*selector, "--by", f"label:{label}")["rows"]}
