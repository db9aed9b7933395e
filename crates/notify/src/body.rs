//! What a notice says, to a program.

use std::time::{Duration, SystemTime};

use retake_core::plan::Occasion;
use retake_core::run::{PendingNotice, Run};
use serde_json::json;

pub(crate) struct Body {
    /// The same in every try, and in no other notice.
    pub id: String,
    pub run: String,
    pub occasion: Occasion,
    pub text: String,
    pub json: String,
}

impl Body {
    pub fn of(run: &Run, pending: &PendingNotice) -> Self {
        let (id, notice) = (format!("{}-{}", run.id(), pending.number), &pending.notice);
        let time = SystemTime::UNIX_EPOCH + Duration::from_micros(pending.time.0.unsigned_abs());
        // An agent's question may be shown in a terminal.
        let text = notice.text.replace(|c: char| c.is_control() && c != '\n', " ");
        let json = json!({
            "type": format!("run.{}", notice.occasion.name()),
            "timestamp": humantime::format_rfc3339_seconds(time).to_string(),
            "data": {
                "id": id,
                "run": run.id().as_str(),
                "namespace": run.namespace(),
                "task": &*run.position(pending.task).path,
                "labels": run.plan().labels,
                "text": text,
            },
            // All that Slack reads. Unescaped, it could mention a whole channel or disguise a link.
            "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        });
        let (run, occasion) = (run.id().to_string(), notice.occasion);
        Self { id, run, occasion, text, json: json.to_string() }
    }
}
