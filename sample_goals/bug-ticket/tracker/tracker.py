"""A bug tracker. tickets.json holds each ticket under its title."""

import json
import sys
from pathlib import Path

TICKETS = Path(__file__).with_name("tickets.json")


def faults(ticket):
    if not ticket["url"].startswith("https://"):
        yield "its URL does not start with https://"
    if "def test_" not in ticket["body"]:
        yield "its body has no `def test_`"


tickets = json.loads(TICKETS.read_text())
match sys.argv[1:]:
    case ["save", title, url, body]:
        TICKETS.write_text(json.dumps(tickets | {title: {"url": url, "body": body}}, indent=2))
        print("Saved.")
    case ["holds", title, url, body]:
        sys.exit(0 if tickets.get(title) == {"url": url, "body": body} else 1)
    case ["any-complete"]:
        found = {title: " and ".join(faults(ticket)) for title, ticket in tickets.items()}
        if all(found.values()):
            sys.exit("\n".join(f"{title}: {fault}" for title, fault in found.items()) or "The tracker is empty.")
    case unknown:
        sys.exit(f"Unknown command: {unknown}")
