from datetime import date

from invoices import Invoice, due_date


def test_american_invoice():
    assert due_date(Invoice("US", "03/04/2026")) == date(2026, 4, 3)


def test_british_invoice():
    assert due_date(Invoice("GB", "03/04/2026")) == date(2026, 5, 3)


def test_payment_terms():
    assert due_date(Invoice("US", "01/01/2026", days_to_pay=7)) == date(2026, 1, 8)
