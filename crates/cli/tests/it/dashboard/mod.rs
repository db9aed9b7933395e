//! The dashboard, in headless Chromium. The browser's side of each test is the script of
//! `crates/dashboard/browser` that it names.

mod acting;
mod finding;
mod following;
mod reviewing;
mod signing_in;

use retake_testkit::{Browser, skip};

use crate::harness::{Client, Sandbox, eventually_some};

/// Markup, script, a terminal's escapes and a change of direction, all fit for a file's name.
const HOSTILE: &str = "<img src=x onerror=alert(1)><script>alert(2)<\\script>\x1b[31m\x07\u{202e}";

pub fn browser() -> Option<Browser> {
    let browser = Browser::find();
    if browser.is_none() {
        skip(Browser::NEEDS);
    }
    browser
}

/// Starts `retake ui`, and returns the address that it prints.
pub fn ui(sandbox: &Sandbox) -> (Client<'_>, String) {
    ui_at(sandbox, "127.0.0.1:0")
}

fn ui_at<'a>(sandbox: &'a Sandbox, listen: &str) -> (Client<'a>, String) {
    let ui = sandbox.spawn(&mut sandbox.command(&["ui", "--listen", listen]));
    let address = || ui.stdout().strip_suffix('\n').map(str::to_owned);
    let address = eventually_some("`ui` prints its address", address);
    (ui, address)
}

pub fn browse<'a>(
    sandbox: &'a Sandbox,
    browser: &Browser,
    script: &str,
    args: &[&str],
) -> Client<'a> {
    sandbox.spawn(browser.script(script, |node| sandbox.command_of(node)).args(args))
}

/// Runs a script to its success on `retake ui`. The address is its first argument.
fn visit(sandbox: &Sandbox, browser: &Browser, script: &str, args: &[&str]) {
    let (_ui, address) = ui(sandbox);
    browse(sandbox, browser, script, &[&[&*address], args].concat()).finish().ok();
}
