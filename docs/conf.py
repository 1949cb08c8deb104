"""Sphinx configuration. The pages are Markdown, so that they also render in the repository."""

import re

import npgraph

project = "npgraph"
release = npgraph.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
default_role = "literal"
smartquotes = False  # Quoted values in docstrings must remain valid Python when copied.
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False

# Furo uses system fonts and bundles its scripts, so the site loads no remote resource.
html_theme = "furo"
html_title = "npgraph"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["manual.css"]

CSV_LINK_ITEM = re.compile(r"^- \[(?P<caption>.+)\]\((?P<path>measurements/.+\.csv)\)$", re.M)
CSV_TABLE = """
```{csv-table} [\\g<caption>](\\g<path>)
:file: \\g<path>
:header-rows: 1
:class: measurements
```
"""


def expand_csv_links(app, document_name, source):
    """Replace each list item that is only a link to a measurement file with that file's table."""
    source[0] = CSV_LINK_ITEM.sub(CSV_TABLE, source[0])


def setup(app):
    app.connect("source-read", expand_csv_links)
