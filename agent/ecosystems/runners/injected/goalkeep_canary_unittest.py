"""`python -m unittest`, with a JUnit report. It runs in the project's own Python, so it imports nothing of goalkeep."""

# pyright: basic
import os
import unittest
from typing import Any
from xml.etree import ElementTree

REPORTS = os.environ.pop("GOALKEEP_UNITTEST")


class Result(unittest.TextTestResult):
    def startTestRun(self) -> None:
        super().startTestRun()
        self.failfast = False
        self.begun = []

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.begun.append(test)

    def stopTestRun(self) -> None:
        super().stopTestRun()
        tags = dict.fromkeys(map(place_of, self.begun))
        tags.update((place_of(test), "skipped") for test, _ in [*self.skipped, *self.expectedFailures])
        failed = [test for test, _ in [*self.failures, *self.errors]] + self.unexpectedSuccesses
        tags.update((place_of(getattr(test, "test_case", test)), "failure") for test in failed)  # or its subtest did
        reasons = {place_of(test): str(reason) for test, reason in self.skipped}
        suite = ElementTree.Element("testsuite")
        for (classname, name), tag in tags.items():
            case = ElementTree.SubElement(suite, "testcase", classname=classname, name=name)
            if tag:
                outcome = ElementTree.SubElement(case, tag, message="" if name else "collection " + tag)
                outcome.text = reasons.get((classname, name))
        with open(REPORTS + "/python/unittest-" + str(os.getpid()) + ".xml", "wb") as file:  # noqa: PTH123
            ElementTree.ElementTree(suite).write(file)


def place_of(test: Any) -> "tuple[str, str]":
    """A class and a method. What stands in for a module or class that did not load has no method."""
    name = test.id()
    if name.startswith("unittest.loader."):  # unittest.loader._FailedTest.MODULE
        return name.split(".", 3)[3], ""
    if not isinstance(test, unittest.TestCase):  # setUpClass (MODULE.CLASS)
        return name.partition("(")[2].rstrip(")"), ""
    method, _, subtest = name.partition(" ")
    classname, _, method = method.rpartition(".")
    return classname, method + ("[" + subtest + "]" if subtest else "")


class Runner(unittest.TextTestRunner):
    resultclass = Result  # pyright: ignore[reportAssignmentType]


if __name__ == "__main__":
    try:
        unittest.main(module=None, testRunner=Runner)
    except SystemExit as ending:
        if ending.code != 1 or "GOALKEEP_KEEP_EXIT" in os.environ:
            raise
        open(REPORTS + "/unittest.failed", "wb").close()  # noqa: PTH123
