"""Build the manual with ``sphinx-build -W docs docs/_build``, which also runs the vignettes."""

import os
import shutil
from pathlib import Path

import arcsurv

DOCS = Path(__file__).parent

project = "arcsurv"
release = arcsurv.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "figures"]
default_role = "literal"
smartquotes = False  # options such as "cv" are to be typed as shown

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

# Inline execution lets the prose compute its numbers, with the role {eval}.
nb_execution_mode = "inline"
nb_eval_name_regex = ".+"
nb_execution_timeout = 600
nb_execution_raise_on_error = True
nb_merge_streams = True
nb_output_stderr = "remove"  # progress bars, and the notice of compilation
os.environ["PYTHONWARNINGS"] = "error::UserWarning"  # so a warning in a vignette stops the build

autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"arcsurv {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["tables.css"]


def copy_vignettes(app):
    """Sphinx reads one folder, so the vignettes run from a copy in it, which git ignores."""
    shutil.rmtree(DOCS / "vignettes", ignore_errors=True)
    shutil.copytree(DOCS.parent / "vignettes", DOCS / "vignettes")


def follow_the_copy(app, docname, source):
    """Links are written for the repository, where docs/ and vignettes/ lie side by side."""
    source[0] = source[0].replace("](../docs/", "](../").replace("](../vignettes/", "](vignettes/")


def setup(app):
    app.connect("builder-inited", copy_vignettes)
    app.connect("source-read", follow_the_copy)
