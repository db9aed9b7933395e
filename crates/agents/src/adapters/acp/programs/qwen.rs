//! Qwen Code.

use super::{Program, UNKNOWN};

pub(super) const PROGRAM: Program = Program {
    name: "qwen-code",
    command: "qwen",
    package: "@qwen-code/qwen-code",
    // Nobody would answer these. Questions go through Retake's own tool.
    args: |_| Ok(vec!["--exclude-tools=ask_user_question,enter_plan_mode".into()]),
    model_flag: Some("--model"),
    log_in_advice: "Set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL, or choose a provider with \
                    `/auth` in `qwen`, then retry the task.",
    ..UNKNOWN
};
