import pytest

from goalkeep.agent.files.patterns import check_patterns, rooted
from goalkeep.agent.paths import PathPatterns

ODD_PATHS = [
    *("app/[lang]/(shop)/page.tsx", "app/[user-id]/[[...slug]]/page.tsx", "pages/[id].tsx", "a[/b", "[!a]/b"),
    *("#notes/a.md", "!important/a.md", "{a,b}/c.txt", "back\\slash/a", "what?/a*b", "/".join(["[a]"] * 30)),
]


@pytest.mark.parametrize("path", ODD_PATHS)
def test_a_path_that_exists_matches_itself_and_so_does_its_folder(tmp_path, path):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).touch()
    folder = path.rpartition("/")[0]
    for typed in (path, f"./{path}", f"{folder}/", f"{folder}/**"):
        patterns = rooted([typed], str(tmp_path))
        check_patterns("paths", patterns)
        assert PathPatterns(patterns).matches(path)
        assert not PathPatterns(patterns).matches("other/file")
        assert rooted(patterns, str(tmp_path)) == patterns


def test_brackets_are_still_a_class_and_the_last_pattern_decides():
    patterns = PathPatterns(["app/[lang]/**/*.[jt]s", "*.py", "!app/[lang]/old/"])
    assert patterns.matches("app/[lang]/a/b.ts")
    assert patterns.matches("a/b.py")
    assert not any(map(patterns.matches, ["app/[lang]/b.cs", "app/[lang]/old/b.ts", "app/[lang]/old/b.py"]))
