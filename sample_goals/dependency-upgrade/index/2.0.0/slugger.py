"""slugger 2.0.0: turns titles into parts of URLs.

Changes since 1.4.0:
- make_slug() is now slugify().
- Words are joined with "-" by default. It used to be "_".
"""

import re


def slugify(title, *, separator="-"):
    return separator.join(re.findall(r"[a-z0-9]+", title.lower()))
