//! What the services say of themselves: their logs, and their panics.

use std::cell::Cell;
use std::fmt::{Debug, Write};
use std::sync::Once;

use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::checkers::Breach;
use crate::world;

/// Lines that show how far the seeds reach: a part of each, and its name in the totals.
const NOTABLE: [(&str, &str); 6] = [
    ("a job that had ended", "RepeatedResult"),
    ("a phase that had moved on", "LateResult"),
    ("the store has lost commits", "Reloaded"),
    ("the executor lacks the job", "MissingJob"),
    ("does not answer", "SilentPeer"),
    ("a decision panicked", "Panic"),
];

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

/// Has the logs and panics of every thread go to its simulation.
pub(crate) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let lines = Lines.with_filter(filter_fn(|it| it.is_event() && *it.level() <= Level::INFO));
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines)).ok();
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            usual(panic);
        }));
    });
}

/// Whether any task on this thread has panicked since this was last asked. Tokio would hide that.
pub(crate) fn take_panic() -> bool {
    HAS_PANICKED.take()
}

struct Lines;

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(line, " {field}={value:?}").ok();
        });
        world::if_free(|world| {
            world.note(format_args!("{}{line}", event.metadata().target()));
            for (_, name) in NOTABLE.iter().filter(|(part, _)| line.contains(part)) {
                world.totals.count("log lines", name);
            }
            if line.contains("a gate stays shut") {
                world.judge_always(Err(Breach::new("log", &line)));
            }
        });
    }
}
