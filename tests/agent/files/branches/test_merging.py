"""Two additions at one place in prose are both kept, and nothing else that conflicts is."""

import pytest

from goalkeep.agent.files.branches.merging import merge_texts


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("# Log\n", "# Log\n- a\n", "# Log\n- b\n", "# Log\n- a\n- b\n"),
        ("# Log", "# Log\n- a", "# Log\n- b", "# Log\n- a\n- b\n"),
        ("# Log\r\n", "# Log\r\n- a\r\n", "# Log\r\n- b\r\n", "# Log\r\n- a\r\n- b\r\n"),
        ("", "# Log\n\n- a\n", "# Log\n\n- b\n", "# Log\n\n- a\n- b\n"),
        ("## 1\n", "## 2\n\n- a\n\n## 1\n", "## 2\n\n- b\n\n## 1\n", "## 2\n\n- a\n- b\n\n## 1\n"),
        ("x\n", "x\n## 2\n### Fixed\na\n", "x\n## 2\n### Added\nb\n", "x\n## 2\n### Fixed\na\n### Added\nb\n"),
        ("x\n", "x\n```\na\n```\n", "x\n```\nb\n```\n", "x\n```\na\n```\n```\nb\n```\n"),
        ("old\n", "ours\n", "theirs\n", None),
        ("old\n", "new\n", "old\nmore\n", None),
        ("1\n2\n3\n4\n5\n6\n", "a\n1\n2\n3\n4\n5\nc\n", "b\n1\n2\n3\n4\n5\nd\n", None),
        ("\0\n", "\0\na\n", "\0\nb\n", None),
    ],
)
def test_keeping_both(base, ours, theirs, merged):
    texts = {"base": base.encode(), "ours": ours.encode(), "theirs": theirs.encode()}
    assert merge_texts(texts, keep_both=True) == (merged and merged.encode())
