//! Commands for the user to type next, which work as they are printed.

use std::borrow::Cow;

use retake_proto::v1::{Run, Task, WaitReason};

use super::advice::{self, Suggestion};
use super::line::{Line, Tone};
use super::table::Table;

/// How this user calls `retake`.
#[derive(Clone, Debug)]
pub struct Hints {
    program: String,
    /// The flags that lead to the same server.
    flags: String,
    /// The terminal's, if there is one.
    width: Option<usize>,
}

impl Hints {
    /// For a user who typed `program`, and gave these flags with these values.
    pub fn new<'a>(program: &str, flags: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let flags = flags.into_iter().map(|(flag, value)| format!(" {flag} {}", quote(&value)));
        Self { program: quote(program).into_owned(), flags: flags.collect(), width: None }
    }

    /// The same for a terminal of this width.
    pub fn within(self, width: Option<usize>) -> Self {
        Self { width, ..self }
    }

    /// A whole command, from its subcommand and arguments.
    pub fn command(&self, words: &str) -> String {
        format!("{} {words}{}", self.program, self.flags)
    }

    /// Commands, each with what it is for as a shell comment if there is room for that.
    pub fn list(&self, steps: impl IntoIterator<Item = Suggestion>) -> Vec<Line> {
        let (mut bare, mut table) = (Vec::new(), Table::default());
        for (words, purpose) in steps {
            let command = Line::of(Tone::Busy, format!("  {}", self.command(&words)));
            table.row([command.clone(), Line::of(Tone::Faint, format!("# {purpose}"))]);
            bare.push(command);
        }
        let explained = table.lines();
        let fits = |line: &Line| self.width.is_none_or(|width| line.width() <= width);
        if explained.iter().all(fits) { explained } else { bare }
    }

    /// How to follow or stop a run that goes on.
    pub fn while_running(&self, id: &str) -> Vec<Line> {
        self.list(advice::while_running(id))
    }

    /// How to give a waiting task its word.
    pub fn for_waiting(&self, run: &Run, task: &Task) -> Vec<Line> {
        let at = format!("{} {}", run.id, quote(&task.path));
        // With it, a command that is typed late cannot answer the task's next request.
        let id = task.waiting.as_ref().map(|waiting| &waiting.id).filter(|id| !id.is_empty());
        let wait = id.map(|id| format!(" --wait-id {}", quote(id))).unwrap_or_default();
        let approve = (format!("approve {at}{wait}"), "let it go on");
        let reject = (format!("reject {at} --feedback TEXT{wait}"), "send it back");
        self.list(match task.waiting.as_ref().map(|waiting| waiting.reason()) {
            Some(WaitReason::Answer) => vec![(format!("answer {at} TEXT{wait}"), "answer it")],
            Some(WaitReason::Approval) if !task.commit.is_empty() => {
                vec![(format!("diff {at}"), "read the change"), approve, reject]
            }
            _ => vec![approve, reject],
        })
    }
}

/// `word` as a POSIX shell reads it back.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "_-./:@%+,".contains(c);
    if !word.is_empty() && word.chars().all(is_safe) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_carries_the_flags_that_were_given() {
        let hints = Hints::new("retake", [("--data-dir", "/it's here".to_owned())]);
        assert_eq!(hints.command("wait abc"), r"retake wait abc --data-dir '/it'\''s here'");
    }

    #[test]
    fn a_narrow_terminal_loses_the_comments_but_no_part_of_a_command() {
        let first =
            |width| Hints::new("retake", []).within(width).while_running("abc")[0].to_string();
        assert_eq!(first(None), "  retake wait abc    # follow it");
        assert_eq!(first(Some(10)), "  retake wait abc");
    }

    #[test]
    fn a_shell_reads_back_what_was_quoted() {
        for word in ["plain", "", "a b", "it's $HOME `x` \\ \"", "~", "*"] {
            let script = format!("printf %s {}", quote(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, word.as_bytes());
        }
    }
}
