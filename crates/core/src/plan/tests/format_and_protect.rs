//! The settings `format` and `protect`.

use super::assert_refused;
use crate::plan::*;

/// Reads a plan with a repository, and with `line` as its second line.
fn with(line: &str) -> Result<Plan, PlanError> {
    parse(&format!("repo: .\n{line}\nprompt: p"))
}

#[test]
fn a_nearer_list_replaces_the_inherited_one() {
    for (own, expected) in [("", &["a", "b"][..]), ("LIST: c", &["c"]), ("LIST: []", &[])] {
        let read = |field: &str| {
            let plan = format!("{{repo: ., LIST: [a, b], tasks: [{{key: k, prompt: p, {own}}}]}}");
            let root = parse(&plan.replace("LIST", field)).unwrap().root;
            Settings::default().with(&root.overrides).with(&root.tasks[0].overrides)
        };
        assert_eq!(*read("format").format, *expected);
        assert_eq!(*read("protect").protect, *expected);
        assert!(read("format").protect.is_empty() && read("protect").format.is_empty());
    }
}

#[test]
fn they_need_a_repository_at_any_depth_unless_they_are_empty() {
    for field in ["format", "protect"] {
        assert_refused(parse(&format!("prompt: p\n{field}: x")), 2, field, "needs a repository");
        let nested = parse(&format!("tasks:\n- {{key: a, prompt: p, {field}: x}}"));
        assert_refused(nested, 2, &format!("tasks[0].{field}"), "needs a repository");
        assert!(parse(&format!("prompt: p\n{field}: []")).is_ok());
    }
}

#[test]
fn a_pattern_that_git_can_match_is_kept_as_written() {
    for pattern in [
        "/Cargo.lock",
        "tests/",
        "!/a/",
        "**/*.snap",
        "*",
        ".ci",
        "a..b",
        r"\#x",
        "!#x",
        r"a\ ",
        r"a\\",
    ] {
        let plan = with(&format!("protect: '{pattern}'")).unwrap();
        assert_eq!(plan.root.overrides.protect_patterns(), [pattern]);
    }
}

#[test]
fn a_pattern_that_git_could_never_match_is_refused() {
    for (pattern, words) in [
        ("''", "empty"),
        ("' '", "empty"),
        (r#""a\0""#, "NUL"),
        (r#""a\nb""#, "line break"),
        (r#""a\r""#, "line break"),
        ("'#a'", "comment"),
        (r"'a\'", "escapes nothing"),
        ("'!'", "names no path"),
        ("/", "names no path"),
        ("./src", "from the top"),
        ("'!../a'", "from the top"),
        ("/a/../b", "from the top"),
        ("a//b", "from the top"),
    ] {
        assert_refused(with(&format!("protect: [ok, {pattern}]")), 2, "protect[1]", words);
    }
}

#[test]
fn an_exemption_that_yaml_takes_for_a_tag_is_refused() {
    for list in ["[a, !b]", "[a, !b/c ]", "\n- !b"] {
        let error = with(&format!("protect: {list}")).unwrap_err();
        assert!(error.cause.contains("quote"), "{list}: {error}");
    }
}

#[test]
fn a_command_that_cannot_run_is_refused() {
    assert_refused(with("format: [ok, ' ']"), 2, "format[1]", "empty");
    assert_refused(with(r#"format: "a\0""#), 2, "format[0]", "NUL");
}

#[test]
fn each_list_is_limited() {
    for field in ["format", "protect"] {
        let items = |count| with(&format!("{field}: [{}]", "a,".repeat(count)));
        assert!(items(256).is_ok());
        assert_refused(items(257), 2, field, "limit of 256");
        assert_refused(with(&format!("{field}: {}", "a".repeat(17_000))), 2, field, "16 KiB");
    }
}

#[test]
fn checking_the_base_neither_formats_nor_protects() {
    let plan = parse("{repo: ., prompt: p, checks: c, format: f, protect: t}").unwrap();
    let set = &plan.only_checks().unwrap().root.tasks[0].overrides;
    assert_eq!((&set.format, &set.protect), (&None, &None));
}
