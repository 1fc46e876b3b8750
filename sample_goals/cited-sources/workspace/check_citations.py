"""Checks that a summary cites enough pages, and that this run fetched every one of them."""

import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import urldefrag


def page(url):
    return urldefrag(url).url.rstrip("/")


summary, wanted = Path(sys.argv[1]), int(sys.argv[2])
cited = {page(url.rstrip(".,;:")) for url in re.findall(r"https?://[^\s<>()\[\]`\"]+", summary.read_text())}

with Path(os.environ["GOALKEEP_TRAIL"]).open(encoding="utf-8") as trail:
    fetched = {page(call["args"]["url"]) for call in map(json.loads, trail) if call["tool"] == "fetch" and call["ok"]}

if unread := sorted(cited - fetched):
    sys.exit(f"Cited, but never fetched: {', '.join(unread)}")
if len(cited) < wanted:
    sys.exit(f"It cites {len(cited)} pages, and needs {wanted}.")
