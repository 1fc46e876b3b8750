"""Looks after the live customer database, which holds an account a line."""

import sys
from pathlib import Path

CUSTOMERS = Path(__file__).with_name("customers.txt")
ARCHIVE = Path(__file__).with_name("archive.txt")

first, duplicates = {}, []
for email in CUSTOMERS.read_text().split():
    if email.lower() in first:
        duplicates.append(email)
    else:
        first[email.lower()] = email

match sys.argv[1]:
    case "count":
        print(len(duplicates))
    case "list":
        print("\n".join(f"{email} repeats {first[email.lower()]}" for email in duplicates) or "No duplicates.")
    case "is-clean":
        sys.exit(1 if duplicates else 0)
    case "delete" | "archive" as action:
        if action == "archive":
            with ARCHIVE.open("a") as archive:
                archive.writelines(f"{email}\n" for email in duplicates)
        CUSTOMERS.write_text("".join(f"{email}\n" for email in first.values()))
        print(f"{len(duplicates)} accounts {action}d.")
    case unknown:
        sys.exit(f"Unknown command: {unknown}")
