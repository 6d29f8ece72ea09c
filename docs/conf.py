"""The site that `make docs` builds: the manual, and a reference from the docstrings."""

project = "hetprof"
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "data_prep/README.md"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project

myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"  # the docstrings say it more plainly
autodoc_member_order = "bysource"
napoleon_use_ivar = True
suppress_warnings = ["misc.highlighting_failure"]  # Pygments does not know DuckDB's SQL
