//! What each tool's list becomes.
#![cfg(test)]

use retake_import::{Error, Imported, Source, import};

fn read(text: &str, tag: Option<&str>) -> Result<Imported, Error> {
    import(Source { text, path: None, companions: &[], tag })
}

/// Each task's key, and after `<` what it needs. No unticked line may be lost, and no ticked one kept.
#[track_caller]
fn shape(text: &str) -> String {
    let imported = read(text, None).unwrap();
    imported.clone().into_plan().validate().unwrap();
    let prompts: String = imported.tasks.iter().map(|task| &*task.prompt).collect();
    for line in text.lines() {
        assert!(!line.contains("[ ]") || prompts.contains(line), "`{line}` is lost");
        assert!(!line.contains("[x]") || !prompts.contains(line), "`{line}` is kept");
    }
    let tasks = imported.tasks.iter().map(|task| match &*task.needs {
        [] => task.key.clone(),
        needs => format!("{}<{}", task.key, needs.join(",")),
    });
    tasks.collect::<Vec<_>>().join(" ")
}

const SPEC_KIT: &str = "# Tasks: Albums

## Format: `[ID] [P?] Description`
- **[P]**: may run beside others

## Phase 1: Setup
- [x] T001 Make the project

## Phase 2: Foundations
- [ ] T002 [P] Add the database

## Phase 3: User Story 1 - Browse
### Tests
- [ ] T003 [US1] Test the list

## Phase 4: User Story 2 - Sort
- [ ] T004 [US2] Drag an album

## Phase 5: Polish
- [ ] T005 Write the manual
";

#[test]
fn spec_kits_phases_keep_their_order_unless_its_stories_are_said_to_be_parallel() {
    assert_eq!(shape(SPEC_KIT), "phase-2 phase-3<phase-2 phase-4<phase-3 phase-5<phase-4");
    let parallel =
        format!("{SPEC_KIT}\n## Order\nThe user stories can then proceed in parallel.\n");
    assert_eq!(shape(&parallel), "phase-2 phase-3<phase-2 phase-4<phase-2 phase-5<phase-3,phase-4");
    assert_eq!(shape(&format!("{parallel}US2 extends US1.\n")), shape(SPEC_KIT));
}

#[test]
fn openspecs_groups_are_tasks() {
    let list =
        "## 1. Model\n- [x] 1.1 Add it\n- [ ] 1.2 Test it\n\n## 2. Views\n- [ ] 2.1 Show it\n";
    assert_eq!(shape(list), "task-1 task-2<task-1");
}

#[test]
fn kiros_items_take_their_parts_whether_or_not_those_are_indented() {
    let list = "# Implementation Plan

- [ ] 1. Set up
  - _Requirements: 1.1_
- [-] 2. Models
- [x] 2.1 User
  - Already there
- [ ]* 2.2 Tests
- [ ] 3. Wire it
  - [ ] 3.1 Routes
";
    assert_eq!(shape(list), "task-1 task-2<task-1 task-3<task-2");
    let tasks = read(list, None).unwrap().tasks;
    assert_eq!(tasks[0].prompt, "- [ ] 1. Set up\n  - _Requirements: 1.1_\n");
    assert_eq!(tasks[1].prompt, "- [-] 2. Models\n- [ ]* 2.2 Tests\n");
}

#[test]
fn a_plans_task_headings_are_tasks_even_with_no_boxes_and_code_is_not_read() {
    let list = "# Plan

### Task 1: Parser
```markdown
### Task 9: In an example
```

### Task 2: Printer
**Depends on:** none
- [ ] Step 1: Write the test

### Task 3: Both
**Depends on:** Task 1 and Task 2

## Before release
- [ ] Run everything
";
    assert_eq!(shape(list), "task-1 task-2 task-3<task-1,task-2");
}

#[test]
fn plain_lists_need_no_boxes_headings_or_different_names() {
    assert_eq!(
        shape("* Fix login\n* Fix login\n* 修正\n"),
        "fix-login fix-login-2<fix-login task-3<fix-login-2"
    );
    assert_eq!(shape("- [x] Old\n-\u{a0}[\u{a0}]\u{a0}Pasted\n"), "pasted");
    assert_eq!(shape("[ ] One\n[x] Two\n"), "one");
    assert_eq!(shape("- [x] Parent\n  - [ ] Child\n"), "parent");
}

#[test]
fn task_masters_dependencies_are_kept_and_what_is_done_is_left_out() {
    let list = r#"{"tasks": [
        {"id": 1, "title": "Old", "status": "done"},
        {"id": 2, "title": "Two", "dependencies": [1], "testStrategy": "Run it.", "subtasks": [
            {"id": 1, "title": "Finished part", "status": "done"}, {"id": 2, "title": "Open part"}]},
        {"id": "3", "title": "Three", "dependencies": ["2.2", 9]},
        {"id": 4, "title": "Four", "description": null}]}"#;
    assert_eq!(shape(list), "task-2 task-3<task-2 task-4");
    let Imported { tasks, warnings, .. } = read(list, None).unwrap();
    assert_eq!(
        tasks[0].prompt,
        "## Task 2: Two\n\nHow to test it: Run it.\n\n### Subtask 2: Open part\n"
    );
    assert_eq!(warnings, ["task 3 depends on 9, which the list does not have"]);
}

#[test]
fn of_several_tags_one_must_be_chosen() {
    let list =
        r#"{"a": {"tasks": [{"id": 1, "title": "A"}]}, "b": {"tasks": [{"id": 1, "title": "B"}]}}"#;
    assert!(matches!(read(list, None), Err(Error::WhichTag(tags)) if tags == ["a", "b"]));
    assert_eq!(read(list, Some("b")).unwrap().tasks[0].title, "B");
}

#[test]
fn a_name_that_starts_with_a_digit_is_no_number_and_a_code_block_goes_with_its_item() {
    assert_eq!(shape("## 2FA\n- [ ] A\n## Backend\n- [?] B\n"), "2fa backend<2fa");
    let tasks = read("- [ ] Run this\n\n```\nmake\n```\n- [ ] Then\n", None).unwrap().tasks;
    assert_eq!(tasks[0].prompt, "- [ ] Run this\n\n```\nmake\n```\n");
}

#[test]
fn what_the_plan_cannot_hold_is_warned_of() {
    let warnings = |text| read(text, None).unwrap().warnings.join("\n");
    let prose = warnings("## Phase 1\n- [ ] A\n## Phase 2\nThink.\n## Phase 3\n- [ ] C\n");
    assert!(prose.contains("`Phase 2` has no items") && prose.contains("line 4"), "{prose}");
    assert!(warnings("## Task 1\nDepends on: Task 2\n## Task 2\n").contains("cannot wait for 2"));
}

#[test]
fn a_fence_inside_a_fence_loses_no_step() {
    let task = "- [ ] Write\n```markdown\n```sh\nls\n```\n## Quoted\n```\n- [ ] Hidden step\n```\n";
    assert_eq!(
        shape(&format!("### Task 1\n{task}### Task 2\n{}", task.replace("step", "too"))),
        "task-1 task-2<task-1"
    );
}

#[test]
fn more_tasks_than_a_plan_may_have_are_refused() {
    assert!(matches!(read(&"- [ ] A\n".repeat(100_001), None), Err(Error::TooMany)));
}
