"""The comparison of a report with the baseline."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkeep.agent.checks.suites.compare import compare
from goalkeep.agent.ecosystems.runners.ids import excuses

CASE = "tests/old/test_a.py::TestB::test_c[1-x]"
suites = st.dictionaries(
    st.builds("{}::test_{}[{}]".format, st.sampled_from(["a.py", "b.py"]), st.integers(0, 2), st.integers(0, 3)),
    st.sampled_from(["passed", "failed", "skipped"]),
)


@pytest.mark.parametrize(
    "pattern", [CASE, "test_c", "test_c[1-x]", "TestB", "test_a.py", "./tests/old/", "*_c", "tests/*::test_?"]
)
def test_may_fail_names_a_test_by_any_whole_part_of_its_id(pattern):
    assert excuses(["other", pattern]).search(CASE)


@pytest.mark.parametrize("patterns", [[], ["test"], ["est_c"], ["test_c[1]"], ["tests/ol"], ["test.c"], ["("]])
def test_may_fail_takes_no_part_of_a_name_and_no_regex(patterns):
    assert not excuses(patterns).search(CASE)


@pytest.mark.parametrize(
    ("before", "now", "lacking"),
    [
        ({"a::t": "failed"}, {"a::t": "skipped"}, ["a::t"]),
        ({"a::t": "passed"}, {"a::renamed": "passed"}, ["a::t"]),
        ({"a::t[1]": "passed", "a::t[2]": "passed"}, {"a::t[3]": "passed"}, ["a::t"]),
        ({"a::t": "skipped"}, {}, []),
        ({"a::t": "absent"}, {"a::t": "skipped"}, []),
        ({"a::t": "absent"}, {}, ["a::t"]),
        ({}, {"a::t": "absent"}, ["a::t"]),
        ({"a": "uncollected"}, {"b::t": "passed"}, ["a"]),
        ({"dir": "uncollected"}, {"dir/a::t": "passed"}, []),
        ({"dir": "uncollected"}, {"dirty/a::t": "passed"}, ["dir"]),
        ({".::a.js": "uncollected"}, {"test::t": "passed"}, []),
    ],
)
def test_what_the_baseline_had_is_owed(before, now, lacking):
    assert compare(before, now).lacking == lacking


def test_an_excused_test_may_fail_or_be_gone_and_counts_if_it_passes():
    before = {"a::old_1": "passed", "a::old_2": "failed", "a::old_3": "failed", "a::t": "failed"}
    called = compare(before, {"a::old_2": "failed", "a::old_3": "passed", "a::t": "failed"}, may_fail=["old_*"])
    assert (called.passed, called.failing, called.lacking) == (1, ["a::t"], [])


@given(suites, st.data())
def test_mending_every_test_is_clean_under_any_ids_and_losing_one_never_is(before, data):
    mended = {f"{test[:-1]}-new]": "skipped" if was == "skipped" else "passed" for test, was in before.items()}
    called = compare(before, mended)
    assert called.passed == called.total
    if passing := [test for test, outcome in mended.items() if outcome == "passed"]:
        mended[data.draw(st.sampled_from(passing))] = "skipped"
        assert len(compare(before, mended).lacking) == 1
