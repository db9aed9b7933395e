//! Lines from the terminal, read without ever waiting for one.

use std::io::stdin;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{
    LocalModes, OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcgetpgrp, tcsetattr,
};

/// The most of a pasted text that is taken at once, in bytes.
const MAX_PASTE: usize = 1 << 20;

/// The terminal on standard input. Dropping it restores the terminal's settings.
pub struct Keyboard {
    original: Termios,
}

impl Keyboard {
    /// The keyboard, if this process has it. What is typed is not shown until [`Self::prompt`].
    pub fn open() -> Option<Self> {
        let original = tcgetattr(stdin()).ok().filter(|_| is_in_foreground())?;
        let keyboard = Self { original };
        keyboard.mute();
        Some(keyboard)
    }

    /// Stops showing what is typed, which would push a live tree up the screen.
    pub fn mute(&self) {
        let mut muted = self.original.clone();
        muted.local_modes.remove(LocalModes::ECHO | LocalModes::ECHONL);
        set(&muted);
    }

    /// Shows what is typed from now on. What was typed before is no reply to what comes next.
    pub fn prompt(&self) {
        if is_in_foreground() {
            let _ = tcflush(stdin(), QueueSelector::IFlush);
        }
        set(&self.original);
    }

    /// The lines that have been entered, as one text. Ctrl-D gives an empty one.
    pub fn entered(&self) -> Option<String> {
        let (mut text, mut buffer) = (None::<Vec<u8>>, [0; 4096]);
        while is_in_foreground() && is_ready() {
            let length = rustix::io::read(stdin(), &mut buffer).ok()?;
            let text = text.get_or_insert_default();
            text.extend(&buffer[..length]);
            if length == 0 || text.len() > MAX_PASTE {
                break;
            }
        }
        text.map(|text| String::from_utf8_lossy(&text).into_owned())
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        set(&self.original);
    }
}

/// A job in the background is stopped if it reads the terminal or changes its settings.
fn is_in_foreground() -> bool {
    match tcgetpgrp(stdin()) {
        Ok(group) => group == rustix::process::getpgrp(),
        // Job control applies only to a process's controlling terminal.
        Err(error) => error == rustix::io::Errno::NOTTY,
    }
}

fn set(settings: &Termios) {
    if is_in_foreground() {
        // With the old settings the tree is less tidy, and nothing else is lost.
        let _ = tcsetattr(stdin(), OptionalActions::Now, settings);
    }
}

fn is_ready() -> bool {
    let input = stdin();
    poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
}
