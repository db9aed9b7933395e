//! From a reference in the log to a reviewer's words.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::log::Transition;
use crate::package::split_front_matter;
use crate::resolve::Mission;
use crate::{cycle, files};

/// A work package's latest feedback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feedback {
    /// What the log says: a pointer, a path, or the feedback itself.
    pub reference: String,
    /// The file of the repository that this names, if it names one.
    pub file: Option<FeedbackFile>,
    /// Whether this is a prior rejection: it is a file, the work package has a review cycle, and
    /// nothing has approved the work since.
    pub is_prior_rejection: bool,
}

/// A file of feedback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedbackFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its text, without front matter.
    pub text: String,
}

impl Feedback {
    /// The file's text, or else the reference as it is.
    pub fn text(&self) -> &str {
        self.file.as_ref().map_or(&self.reference, |file| &file.text)
    }

    /// What to tell the user, if the reference leads nowhere.
    pub fn warning(&self, package: &str) -> Option<String> {
        self.file.is_none().then(|| unresolved(package, &self.reference))
    }
}

/// A rejection as an agent is told of it.
pub(crate) struct Quote {
    pub text: String,
    pub warning: Option<String>,
}

impl Quote {
    /// How every quote starts. A run's own events thus show which rejections it has been given.
    pub const OPENING: &str = "Review feedback from Spec Kitty event ";

    /// Whether `text` holds the quote of this event.
    pub fn is_in(text: &str, event: &Transition) -> bool {
        text.contains(&format!("{}{},", Self::OPENING, event.event_id))
    }
}

impl Mission {
    /// A work package's latest feedback, if it has had any.
    pub fn feedback(&self, package: &str) -> Result<Option<Feedback>> {
        let log = self.status_dir.read_log()?;
        let Some(history) = log.get(package) else { return Ok(None) };
        let Some((_, reference)) = history.last_feedback() else { return Ok(None) };
        let file = self.look_up(reference)?;
        let is_prior_rejection = file.is_some()
            && history.open_feedback().is_some()
            && !cycle::all(self, package)?.is_empty();
        Ok(Some(Feedback { reference: reference.to_owned(), file, is_prior_rejection }))
    }

    /// Puts an event's feedback into words.
    pub(crate) fn quote(&self, event: &Transition) -> Result<Quote> {
        let Transition { event_id, wp_id, actor, .. } = event;
        let reviewer = event.review_result.as_ref().and_then(|result| result.reviewer.as_ref());
        let reviewer = reviewer.unwrap_or(actor);
        let opening = format!("{}{event_id}, on {wp_id}, by {reviewer}", Quote::OPENING);
        let reference = event.any_reference();
        let reason = event.reason.as_str().unwrap_or_default();
        let (text, warning) = match reference.map(|it| self.look_up(it)).transpose()?.flatten() {
            Some(file) => (format!("{opening} ({}):\n\n{}", file.path.display(), file.text), None),
            None => {
                let said =
                    format!("{}\n\n{reason}", reference.unwrap_or("The work was sent back."));
                let warning = reference.map(|reference| unresolved(wp_id, reference));
                (format!("{opening}:\n\n{}", said.trim_end()), warning)
            }
        };
        Ok(Quote { text: text.replace('\0', "\u{fffd}"), warning })
    }

    fn look_up(&self, reference: &str) -> Result<Option<FeedbackFile>> {
        // Free text fails as a path in many ways, and each means only that it is none.
        let found = self.candidates(reference).into_iter().filter_map(|it| it.canonicalize().ok());
        for path in found.filter(|path| self.holds(path) && path.is_file()) {
            if let Some(text) = files::read_text(&path)? {
                let text = split_front_matter(&text).1.trim().to_owned();
                return Ok(Some(FeedbackFile { path, text }));
            }
        }
        Ok(None)
    }

    /// The places that a reference may mean, best first.
    fn candidates(&self, reference: &str) -> Vec<PathBuf> {
        if let Some(pointer) = reference.strip_prefix("review-cycle://") {
            let Some([_, package, file]) = segments(pointer) else { return Vec::new() };
            self.cycle_roots().map(|tasks| tasks.join(package).join(file)).into()
        } else if let Some(pointer) = reference.strip_prefix("feedback://") {
            let dir = segments(pointer).and(self.feedback_dir());
            dir.into_iter().map(|dir| dir.join(pointer)).collect()
        } else {
            let root = self.repository.as_ref().map(|repository| repository.root.as_path());
            [self.project()].into_iter().chain(root).map(|dir| dir.join(reference)).collect()
        }
    }

    fn feedback_dir(&self) -> Option<PathBuf> {
        Some(self.repository.as_ref()?.common_dir.join("spec-kitty/feedback"))
    }

    /// Whether a path without links is the repository's. Git's own files, which may hold
    /// credentials, are not.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        let tops = match &self.repository {
            Some(repository) => [repository.root.as_path(), &repository.checkout],
            None => [self.project(); 2],
        };
        let feedback_dir = self.feedback_dir();
        let mut inside =
            tops.into_iter().chain(feedback_dir.as_deref()).flat_map(|top| path.strip_prefix(top));
        inside.any(|rest| !rest.iter().any(|name| name.eq_ignore_ascii_case(".git")))
    }
}

fn segments(pointer: &str) -> Option<[&str; 3]> {
    let segments: [&str; 3] = pointer.split('/').collect::<Vec<_>>().try_into().ok()?;
    segments.iter().all(|segment| files::is_segment(segment)).then_some(segments)
}

fn unresolved(package: &str, reference: &str) -> String {
    let reference = retake_core::text::first_line(reference, 200);
    format!(
        "{package}'s feedback names no file in the repository, so it is used as it is: {reference}"
    )
}
