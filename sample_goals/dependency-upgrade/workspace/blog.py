"""The addresses of a blog's pages."""

import slugger


def post_url(year, title):
    return f"/{year}/{slugger.make_slug(title)}"
