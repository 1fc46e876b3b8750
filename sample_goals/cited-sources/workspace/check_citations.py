"""Prints how many pages a summary cites. It fails if one of them was not fetched in this run."""

import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import urldefrag


def page(url):
    return urldefrag(url).url.rstrip("/")


summary = Path(sys.argv[1])
if not summary.exists():
    sys.exit(f"{summary} does not exist.")
cited = {page(url.rstrip(".,;:")) for url in re.findall(r"https?://[^\s<>()\[\]`\"]+", summary.read_text())}

with Path(os.environ["GOALKEEP_TRAIL"]).open(encoding="utf-8") as trail:
    fetched = {page(call["args"]["url"]) for call in map(json.loads, trail) if call["tool"] == "fetch" and call["ok"]}

if unread := sorted(cited - fetched):
    sys.exit(f"Cited, but never fetched: {', '.join(unread)}")
print(len(cited))
