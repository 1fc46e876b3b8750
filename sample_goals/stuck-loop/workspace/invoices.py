"""Works out when suppliers' invoices fall due."""

from dataclasses import dataclass
from datetime import datetime, timedelta

DATE_FORMAT = "%m/%d/%Y"


@dataclass
class Invoice:
    country: str  # "GB" or "US"
    issued: str  # as the supplier printed it
    days_to_pay: int = 30


def due_date(invoice):
    issued = datetime.strptime(invoice.issued, DATE_FORMAT).date()
    return issued + timedelta(days=invoice.days_to_pay)
