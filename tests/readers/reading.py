"""What the readers' tests share."""

import zipfile

from poolstream.scenarios.readers.dataset import make_dataset, read_labelled
from poolstream.scenarios.readers.format import Format


def load(data, target="kind", labels=None, **options):
    """A dataset, from the options of a format and those of `make_dataset`."""
    format = {key: options.pop(key) for key in Format.declared() if key in options}
    return make_dataset(
        read_labelled(data, Format.parse(format), target, labels), target, **options
    )


def edited_workbook(path, edit):
    """A copy of a workbook, with `edit` applied to the XML of its sheet."""
    copy = path.with_name("edited.xlsx")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            content = old.read(name).decode()
            new.writestr(name, edit(content) if name.endswith("sheet1.xml") else content)
    return copy
