import pytest

from goalkeep.store.errors import UserError
from goalkeep.store.goal.hosts import normalise_hosts, parse_host


def test_entries_are_read_as_people_type_them():
    spellings = {
        "localhost:6379": [
            " LocalHost:6379 ",
            "127.0.0.1:6379",
            "[::1]:6379",
            "0.0.0.0:6379",
            "redis://localhost:6379",
        ],
        "api.example.org": ["API.example.org."],
        "api.example.org:443": ["https://api.example.org/"],
        "*.xn--bcher-kva.example:8443": ["*.bücher.example:8443"],
        "[fd00::1]:5432": ["[FD00:0::1]:5432"],
        "packages": ["Packages"],
    }
    for entry, others in spellings.items():
        assert normalise_hosts([*others, entry]) == (entry,)


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("6379", "write localhost:6379"),
        ("npm", "write packages"),
        (".example.org", r"write \*.example.org"),
        ("a.org, b.org", "an entry of its own"),
        ("https://example.org/v1", "write example.org:443"),
        ("redis://localhost", "add its port"),
        ("localhost:8000-8010", "one number"),
        ("localhost:65536", "one number"),
        ("10.0.0.0/8", "allowed whole"),
        *((entry, "write it like") for entry in ("", "*", "a.*.org", "*example.org", "127.1", "*.0.0.1", "x" * 999)),
        ("postgres://me:hunter2@db:5432", "^allow.hosts: an entry has a user name or password in it; [a-z ]*$"),
    ],
)
def test_a_slip_is_refused_with_what_to_write(entry, advice):
    with pytest.raises(UserError, match=advice):
        normalise_hosts([entry])


def test_an_entry_covers_its_own_names_and_ports_only():
    wanted = ["a.org:80", "a.org:443", "a.org:22", "x.a.org:443", "y.x.a.org:22", "xa.org:443", "a.org.evil:443"]

    def covered(entry):
        return [host for host in wanted if parse_host(entry).covers(parse_host(host))]

    assert covered("a.org") == ["a.org:80", "a.org:443"]
    assert covered("*.a.org") == ["x.a.org:443"]
    assert covered("*.a.org:22") == ["y.x.a.org:22"]
