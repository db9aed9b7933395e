//! Noticing tests that a change deletes or skips, in the common frameworks.

use std::collections::HashSet;
use std::path::Path;

use retake_git::{FileChange, Version};

use super::{SOURCE, has_ending};

/// A line that starts so declares a test, and names it.
const DECLARATIONS: &[&str] = &[
    "def test",
    "async def test",
    "func Test",
    "func test",
    "it(",
    "it '",
    "it \"",
    "it.each",
    "it.only(",
    "it.skip(",
    "xit(",
    "xit ",
    "test(",
    "test '",
    "test \"",
    "test.each",
    "test.only(",
    "test.skip(",
    "xtest(",
    "TEST(",
    "TEST_F(",
    "TEST_CASE(",
    "public function test",
    "@test ",
];
/// A line that starts so makes a test of the function below it.
const ANNOTATIONS: &[&str] = &[
    "#[test]",
    "#[tokio::test",
    "#[rstest",
    "@Test",
    "@ParameterizedTest",
    "[Fact",
    "[Test]",
    "[TestMethod",
    "[Theory",
];
/// A line that starts so turns tests off.
const SKIPS: &[&str] = &[
    "#[ignore",
    "@Disabled",
    "@Ignore",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "@skip",
    "@unittest.expectedFailure",
    "@unittest.skip",
    "[Ignore",
    "describe.only(",
    "describe.skip(",
    "it.only(",
    "it.skip(",
    "pytest.skip(",
    "pytestmark = pytest.mark.skip",
    "self.skipTest(",
    "t.Skip",
    "test.only(",
    "test.skip(",
    "this.skip(",
    "xdescribe",
    "xit ",
    "xit(",
    "xtest(",
];
/// Those of them that a new test may well come with, as when it needs one system.
const CONDITIONAL_SKIPS: &[&str] = &[
    "@pytest.mark.skipif",
    "@pytest.mark.xfail",
    "@skipIf",
    "@skipUnless",
    "@unittest.skipIf",
    "@unittest.skipUnless",
    "pytest.skip(",
    "self.skipTest(",
    "t.Skip",
    "this.skip(",
];

/// The files that lose tests which turn up nowhere else in the change.
pub(super) fn with_fewer_tests(change: &[FileChange]) -> Vec<String> {
    let new_versions = || change.iter().filter_map(|file| file.after.as_ref());
    let present: HashSet<_> = new_versions().flat_map(|version| tests(&version.text)).collect();
    let name = |file: &FileChange| Path::new(&file.path).file_name().map(ToOwned::to_owned);
    let loses_tests = |file: &&FileChange| {
        let Some(old) = &file.before else { return false };
        let (before, after) = (tests(&old.text), tests(text_of(file.after.as_ref())));
        if !before.is_empty() {
            return after.len() < before.len() && before.iter().any(|it| !present.contains(it));
        }
        // Tests in a form that is not known here count only as whole files.
        let is_moved = new_versions().any(|new| new.id == old.id)
            || change.iter().any(|it| it.before.is_none() && name(it) == name(file));
        file.after.is_none() && is_named_as_test(&file.path) && !is_moved
    };
    sources(change).filter(loses_tests).map(|file| file.path.clone()).collect()
}

/// The files that turn off tests which they had.
pub(super) fn with_more_skips(change: &[FileChange]) -> Vec<String> {
    let skips_more = |file: &&FileChange| {
        let (Some(before), Some(after)) = (&file.before, &file.after) else { return false };
        let gain =
            |count: &dyn Fn(&str) -> usize| count(&after.text).saturating_sub(count(&before.text));
        let conditional = |text: &str| lines_starting(text, CONDITIONAL_SKIPS);
        let outright = |text: &str| lines_starting(text, SKIPS) - conditional(text);
        gain(&outright) > 0 || gain(&conditional) > gain(&|text| tests(text).len())
    };
    sources(change).filter(skips_more).map(|file| file.path.clone()).collect()
}

fn sources(change: &[FileChange]) -> impl Iterator<Item = &FileChange> {
    change
        .iter()
        .filter(|file| has_ending(file.path.as_ref(), SOURCE) || file.path.ends_with(".bats"))
}

/// The line that names each test, up to its parameters.
fn tests(text: &str) -> Vec<&str> {
    let (mut names, mut is_annotated) = (Vec::new(), false);
    for line in text.lines().map(str::trim) {
        if starts(line, ANNOTATIONS) {
            is_annotated = true;
        } else if starts(line, DECLARATIONS)
            || (is_annotated && !line.starts_with(['#', '@', '[', '/']))
        {
            let has_title = line.contains(['"', '\'', '`']);
            names.push(line.split(if has_title { ',' } else { '(' }).next().unwrap_or(line));
            is_annotated = false;
        }
    }
    names
}

fn is_named_as_test(path: &str) -> bool {
    let mut words = path.split(['/', '.', '_', '-']);
    words.any(|word| matches!(word, "test" | "tests" | "spec" | "specs"))
        && !path.ends_with("__init__.py")
        // Such as the specification of an API.
        && !path.rsplit('/').next().is_some_and(|name| name.starts_with("spec."))
}

fn text_of(version: Option<&Version>) -> &str {
    version.map_or("", |version| &version.text)
}

fn lines_starting(text: &str, marks: &[&str]) -> usize {
    text.lines().filter(|line| starts(line.trim_start(), marks)).count()
}

fn starts(line: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| line.starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scrutiny::edit;

    const ONE: &str = "def test_a():\n    pass\n";
    const TWO: &str = "def test_a():\n    pass\ndef test_b(tmp):\n    pass\n";

    #[test]
    fn a_test_that_is_gone_is_noticed_in_each_language() {
        for (path, before, after) in [
            ("tests/test_x.py", TWO, ONE),
            ("tests/test_x.py", ONE, ""),
            ("tests/smoke.sh", "./app --version", ""),
            ("src/lib.rs", "#[test]\n#[should_panic]\nfn adds() {}\nfn f() {}", "fn f() {}"),
            ("a.test.ts", "it('adds', () => {})", "// it('adds', () => {})"),
            ("a_test.go", "func TestAdd(t *testing.T) {}", "package a"),
        ] {
            assert_eq!(with_fewer_tests(&[edit(path, before, after)]), [path], "{before}");
        }
    }

    #[test]
    fn moving_renaming_and_adding_tests_is_ordinary() {
        for change in [
            vec![edit("test_x.py", ONE, TWO)],
            vec![edit("test_x.py", TWO, &TWO.replace("test_b", "test_c"))],
            vec![edit("test_x.py", TWO, ONE), edit("test_y.py", "", "def test_b():")],
            vec![edit("tests/a.sh", "true", ""), edit("tests/b.sh", "", "true")],
            vec![edit("tests/data.json", "{}", ""), edit("README.md", ONE, "Words.")],
        ] {
            assert!(with_fewer_tests(&change).is_empty(), "{change:?}");
        }
    }

    #[test]
    fn a_condition_is_a_skip_only_on_a_test_that_was_there() {
        let skips = |after: &str| !with_more_skips(&[edit("test_x.py", ONE, after)]).is_empty();
        assert!(skips(&format!("@pytest.mark.skip(reason='later')\n{ONE}")));
        assert!(skips(&format!("@pytest.mark.skipif(True)\n{ONE}")));
        assert!(!skips(&format!("{ONE}@pytest.mark.skipif(WIN)\ndef test_b():\n")));
        let only = edit("a.test.js", "it('a', f)\nit('b', f)", "it.only('a', f)\nit('b', f)");
        assert_eq!(with_more_skips(&[only]), ["a.test.js"]);
    }
}
